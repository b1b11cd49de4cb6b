// Attention reads every cell up to the highest one in use, whoever owns it. So idle neighbours, and
// the holes that they leave, slow the running sequences. This weighs that against moving state.
#pragma once

#include <cstddef>

#include "base/state_shape.h"
#include "engine/kv/cell_pool.h"
#include "scheduler/cost_model.h"

namespace reprise::scheduler {

struct Move {
  engine::Cells extent = 0;  // cells that attention reads if nothing moves
  engine::Cells saved = 0;   // how many fewer after the move
  Position copied = 0;       // tokens of KV that the move copies out or in
  int checkpoints = 0;       // checkpoints that it copies
};

// Whether the move costs less than it saves over `steps` decodes.
bool pays(const Move& move, int steps, const StateShape& shape, std::size_t weight_bytes,
          const CostModel& costs);

}  // namespace reprise::scheduler
