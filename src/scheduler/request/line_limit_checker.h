#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace reprise::scheduler {

// Limits that end a code completion at a line boundary, as editors ask for.
struct LineLimits {
  // The reply ends at the first line, other than its opening one, that starts with fewer spaces or
  // tabs than this.
  int indent = 0;
  // The reply ends at the first line break that comes this long after its first token. 0 means no
  // limit.
  double seconds = 0;
};

// Applies LineLimits to one reply's text, piece by piece. RequestState owns it, and only the
// engine's thread calls it.
class LineLimitChecker {
 public:
  explicit LineLimitChecker(LineLimits limits) : limits_(limits) {}

  // Takes the next piece, which was generated `seconds` after the first. If the reply ends in it,
  // returns how many of its bytes to keep.
  std::optional<std::size_t> append(std::string_view piece, double seconds);

 private:
  LineLimits limits_;
  int blanks_needed_ = 0;  // spaces or tabs that the current line still needs at its start
};

}  // namespace reprise::scheduler
