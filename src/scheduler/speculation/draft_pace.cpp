#include "scheduler/speculation/draft_pace.h"

namespace reprise::scheduler {
namespace {

constexpr double kMemory = 0.8;  // of the counts, from one draft to the next
constexpr double kHopePerRest = 1.0 / 32;

}  // namespace

Position DraftPace::choose(Position least, Position most, DraftCosts costs) const {
  const double chance = hits_ / (hits_ + misses_);
  Position best = 0;
  double best_speed = 1;
  double all_right = 1;
  double written = 1;
  for (Position count = 1; count <= most; ++count) {
    all_right *= chance;
    written += all_right;
    const double speed =
        written / (1 + (count * costs.token) + ((1 - all_right) * costs.rejection));
    if (count < least || speed <= best_speed) continue;
    best = count;
    best_speed = speed;
  }
  return best;
}

void DraftPace::note(Position accepted, bool missed) {
  hits_ = (hits_ * kMemory) + accepted;
  misses_ = (misses_ * kMemory) + (missed ? 1 : 0);
}

void DraftPace::rest() {
  hits_ += kHopePerRest;
}

}  // namespace reprise::scheduler
