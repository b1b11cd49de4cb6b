#include "scheduler/request/line_limits.h"

namespace reprise::scheduler {

std::optional<std::size_t> LineWatch::ends_in(std::string_view piece, double seconds) {
  for (std::size_t at = 0; at < piece.size(); ++at) {
    if (owed_ > 0 && piece[at] != ' ' && piece[at] != '\t') return at;
    if (owed_ > 0) --owed_;
    if (piece[at] != '\n') continue;
    if (limits_.seconds > 0 && seconds >= limits_.seconds) return at + 1;
    owed_ = limits_.indent;
  }
  return std::nullopt;
}

}  // namespace reprise::scheduler
