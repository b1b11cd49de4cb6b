#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace reprise::scheduler {

// Where an editor wants a suggestion to end.
struct LineLimits {
  int indent = 0;      // before a line after the first that is indented less
  double seconds = 0;  // at the first line break after this long; 0 is never
};

// Follows one reply's text.
class LineLimitChecker {
 public:
  explicit LineLimitChecker(LineLimits limits) : limits_(limits) {}

  // If the reply ends with this piece, written `seconds` after its first, how many bytes stay.
  std::optional<std::size_t> append(std::string_view piece, double seconds);

 private:
  LineLimits limits_;
  int blanks_needed_ = 0;  // blanks that the line still has to open with
};

}  // namespace reprise::scheduler
