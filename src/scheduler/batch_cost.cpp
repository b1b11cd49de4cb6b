#include "scheduler/batch_cost.h"

#include <algorithm>

namespace reprise::scheduler {

// Finds the fixed part by drawing a line through two samples. They must be adjacent in the prompt,
// because a token costs more later in the context.
void BatchCost::add(Position from, Position to, int batches, double seconds) {
  // Batch sizes must differ by this factor, or noise would decide the line's slope.
  constexpr double kLeastRatio = 1.4;
  const Sample next{to, static_cast<double>(to - from) / batches, seconds / batches};
  const auto [small, large] = std::ranges::minmax(last_, next, {}, &Sample::tokens);
  if (from == last_.end && small.tokens > 0 && large.tokens >= kLeastRatio * small.tokens) {
    const double token = (large.seconds - small.seconds) / (large.tokens - small.tokens);
    fixed_.add(std::clamp(small.seconds - (token * small.tokens), 0.0, small.seconds));
  }
  last_ = next;
}

Position BatchCost::tokens_for(double pause, Position most) const {
  constexpr double kLeastWorkPerFixed = 4;
  if (last_.seconds <= fixed()) return most;
  const double token = (last_.seconds - fixed()) / last_.tokens;
  const double seconds = std::max(pause - fixed(), kLeastWorkPerFixed * fixed());
  return static_cast<Position>(std::min<double>(seconds / token, most));
}

}  // namespace reprise::scheduler
