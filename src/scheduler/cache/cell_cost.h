#pragma once

#include <cstddef>

#include "engine/kv/cell_pool.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// What each cell below the pool's extent adds to a step of the replies. Its bytes do not tell: it
// depends on the back end, the heads, and flash attention.
class CellCost {
 public:
  // It learns when the extent has jumped between steps of equally many replies.
  void add_step(engine::Cells extent, std::size_t replies, double seconds);
  // 0 until then.
  double seconds() const { return slope_.value(); }

 private:
  // Steps in a row at about one extent.
  struct Level {
    engine::Cells extent = 0;
    std::size_t replies = 0;
    int steps = 0;
    Estimate seconds;
  };

  Level before_;
  Level now_;
  Estimate slope_;
};

}  // namespace reprise::scheduler
