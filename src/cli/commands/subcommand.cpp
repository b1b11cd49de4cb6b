#include "cli/commands/subcommand.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"

namespace reprise::cli {

bool take_switch(CommandWords& words, std::string_view flag) {
  return std::erase(words, flag) > 0;
}

bool take_help_switch(CommandWords& words) {
  return take_switch(words, "--help") || take_switch(words, "-h");
}

std::optional<std::string> take_value(CommandWords& words, std::string_view flag) {
  std::optional<std::string> value;
  CommandWords rest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    std::string name = words[i].substr(0, equals);
    std::ranges::replace(name, '_', '-');  // as the server's flags allow
    if (name != flag) {
      rest.push_back(words[i]);
      continue;
    }
    if (equals != std::string::npos) {
      value = words[i].substr(equals + 1);
    } else {
      ++i;
      value = i < words.size() && !words[i].starts_with("--") ? words[i] : "";
    }
    if (value->empty()) throw Error::invalid(name, "needs a value");
  }
  words = std::move(rest);
  return value;
}

std::string size_text(std::size_t bytes) {
  if (bytes < kMiB) return std::format("{:.1f} KiB", in_mib(bytes) * 1024);
  if (bytes < 1024 * kMiB) return std::format("{:.1f} MiB", in_mib(bytes));
  return std::format("{:.1f} GiB", in_mib(bytes) / 1024);
}

std::string duration_text(double seconds) {
  if (seconds < 120) return std::format("{:.1f} s", seconds);
  return std::format("{:.0f} min", seconds / 60);
}

std::string in_thousands(double count) {
  return fmt::format("{}", fmt::group_digits(std::llround(count)));
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<int>(std::clamp(seconds, 0.0, 1e9));
  if (whole < 3600) return std::format("{}:{:02}", whole / 60, whole % 60);
  return std::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace reprise::cli
