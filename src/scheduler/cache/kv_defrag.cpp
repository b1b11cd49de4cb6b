#include "scheduler/cache/kv_defrag.h"

#include <algorithm>

namespace reprise::scheduler {
namespace {

constexpr engine::Cells kPadding = 256;  // libllama rounds the extent up to this

}  // namespace

bool pays(const Move& move, int steps, const StateShape& shape, std::size_t weight_bytes,
          const CostModel& costs) {
  if (move.saved < kPadding) return false;
  const auto cell = static_cast<double>(shape.token_bytes + shape.checkpoint_token_bytes);
  const double copy = costs.copied_byte.value();
  // A cell costs a decode at least its share of the bytes that are read.
  const double share =
      cell * move.saved / (static_cast<double>(weight_bytes) + (cell * move.extent));
  const double each_step =
      std::max(costs.reply_step.value() * share, costs.reply_cell.seconds() * move.saved);
  const double gain = steps * each_step;
  const double cost = (move.copied * cell * copy) + (move.checkpoints * costs.checkpoint.value());
  return gain >= cost;  // before anything is measured, moving measures it
}

}  // namespace reprise::scheduler
