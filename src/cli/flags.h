#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cli/settings.h"

namespace reprise::cli {

struct Flag {
  std::string_view names;  // every spelling, as in "-c, --ctx-size"
  std::string_view value;  // its name in the help: empty for a switch, in brackets if optional
  std::string_view help;
  // Throws an Error for a bad value. An optional value that was left out is empty.
  void (*apply)(Settings& settings, std::string_view value);
};

struct FlagGroup {
  std::string_view title;
  std::span<const Flag> flags;
};

// Every flag, in the order of the help.
std::vector<FlagGroup> flag_groups();

}  // namespace reprise::cli
