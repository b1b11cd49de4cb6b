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
class LineWatch {
 public:
  explicit LineWatch(LineLimits limits) : limits_(limits) {}

  // If the reply ends with this piece, written `seconds` after its first, how many bytes stay.
  std::optional<std::size_t> ends_in(std::string_view piece, double seconds);

 private:
  LineLimits limits_;
  int owed_ = 0;  // blanks that the line still has to open with
};

}  // namespace reprise::scheduler
