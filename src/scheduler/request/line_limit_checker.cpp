#include "scheduler/request/line_limit_checker.h"

namespace reprise::scheduler {

std::optional<std::size_t> LineLimitChecker::append(std::string_view piece, double seconds) {
  for (std::size_t at = 0; at < piece.size(); ++at) {
    if (blanks_needed_ > 0 && piece[at] != ' ' && piece[at] != '\t') return at;
    if (blanks_needed_ > 0) --blanks_needed_;
    if (piece[at] != '\n') continue;
    if (limits_.seconds > 0 && seconds >= limits_.seconds) return at + 1;
    blanks_needed_ = limits_.indent;
  }
  return std::nullopt;
}

}  // namespace reprise::scheduler
