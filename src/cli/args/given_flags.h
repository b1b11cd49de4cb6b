// The first step of parsing: finds which flags the command line and the environment give. Values
// stay text, which command_line.h then applies to Settings.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/args/flags.h"

namespace reprise::cli {

// A command line without the program's name.
using Arguments = std::span<const std::string>;

// One use of a flag.
struct GivenFlag {
  const Flag* flag = nullptr;  // its row in the table
  Support support = Support::kWorks;
  // How errors name this use: the spelling, the variable, or "KEY in FILE". For a model that was
  // given without -m, it is the path.
  std::string name;
  std::string value;
};

// Looks up a flag by any spelling, in which underscores may stand for dashes. The result's value is
// "off" for a negation such as --no-mmap, and "on" otherwise.
std::optional<GivenFlag> find_flag(const std::string& name);

// Whether the flag names the main model: -m, -hf, or a --fim-* preset, which implies -hf.
bool is_model_flag(const Flag& flag);

// Returns the flags in the order in which to apply them: first `configured`, which come from
// config.ini, then the environment's, then those of `arguments`. A flag is taken only from the last
// of these sources that gives it. Throws an Error for an unknown flag or a missing value.
std::vector<GivenFlag> given_flags(Arguments arguments, std::vector<GivenFlag> configured = {});

}  // namespace reprise::cli
