// Which flags the command line and the environment give. Nothing is read as its type yet.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/args/flags.h"

namespace reprise::cli {

using Arguments = std::span<const std::string>;

struct GivenFlag {
  const Flag* flag = nullptr;
  Support support = Support::kWorks;
  std::string name;  // as it was spelled, or its variable
  std::string value;
};

// The flag with this spelling. A switch comes with its value.
std::optional<GivenFlag> find_flag(const std::string& name);

// Whether it is -m, -hf or a flag that stands for an -hf.
bool is_model_flag(const Flag& flag);

// Those of `configured` that are not given otherwise, the variables of the flags that the command
// line leaves out, then the command line in its order. Throws an Error for an unknown flag or a
// missing value.
std::vector<GivenFlag> given_flags(Arguments arguments, std::vector<GivenFlag> configured = {});

}  // namespace reprise::cli
