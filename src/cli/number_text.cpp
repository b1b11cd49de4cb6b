#include "cli/number_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <format>

#include "base/bytes.h"

namespace reprise::cli {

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
