#pragma once

#include <cstddef>

#include "base/state_shape.h"
#include "scheduler/cache/cell_cost.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// What things cost on this machine, in seconds, as measured while serving.
struct CostModel {
  Estimate prompt_token;  // in a batch of some size
  Estimate reply_step;    // one token for each running reply
  CellCost reply_cell;    // in such a step
  Estimate checkpoint;    // saving one
  Estimate copied_byte;   // of a span, in or out
  Estimate fetched_byte;  // from the disk into a sequence
  Estimate bucket_byte;   // the same from the bucket
  Estimate bucket_lookup;

  // A short span's time is mostly the call's own, which says nothing of moving a whole sequence.
  void add_copy(Position tokens, std::size_t bytes, double seconds) {
    if (tokens >= kSpanTokens / 4) copied_byte.add(seconds / static_cast<double>(bytes));
  }
};

}  // namespace reprise::scheduler
