#include "scheduler/cache/cell_cost.h"

#include <algorithm>

namespace reprise::scheduler {
namespace {

constexpr int kSettledSteps = 5;            // the first at a new extent builds a new graph
constexpr engine::Cells kLeastJump = 1024;  // a smaller one drowns in the steps' noise

bool is_jump(engine::Cells a, engine::Cells b) {
  const auto [low, high] = std::minmax(a, b);
  return high - low >= std::max(low, kLeastJump);
}

}  // namespace

void CellCost::add_step(engine::Cells extent, std::size_t replies, double seconds) {
  if (replies != now_.replies || is_jump(extent, now_.extent)) {
    if (now_.steps >= kSettledSteps) before_ = now_;
    now_ = {.replies = replies};
  }
  now_.extent = extent;
  now_.seconds.add(seconds);
  if (++now_.steps != kSettledSteps) return;
  if (before_.replies != replies || !is_jump(extent, before_.extent)) return;
  const double added = now_.seconds.value() - before_.seconds.value();
  slope_.add(std::max(0.0, added / (extent - before_.extent)));
}

}  // namespace reprise::scheduler
