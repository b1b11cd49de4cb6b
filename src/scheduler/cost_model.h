#pragma once

#include "base/stopwatch.h"
#include "scheduler/batch_cost.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// Below this, a batch's fixed cost dominates on any device. On Qwen3.6-35B-A3B's shapes and a CPU,
// a token costs 1.3 times as much in a batch of 64 as in one of 512, and twice as much in one
// of 16.
inline constexpr Position kShortestBatch = 64;

// What things cost on this machine, in seconds, as measured while serving.
struct CostModel {
  const Clock& clock;     // every decision that depends on time reads this one
  Estimate prompt_token;  // with its share of a batch's fixed cost
  BatchCost prefill_batch;
  Estimate reply_step;            // one token for each running reply
  Estimate checkpoint;            // saving one
  Estimate scattered_checkpoint;  // the same, where Engine::has_scattered_window
  Estimate copied_byte;           // of a span, in or out
  Estimate scattered_span;        // saving one, where Engine::is_scattered
  Estimate disk_byte;             // from the disk into a sequence
  Estimate bucket_byte;           // the same from the bucket
  double guessed_token = 0;       // for reports until prompt_token is measured

  Stopwatch start() const { return Stopwatch(clock); }
  double reported_token() const {
    return prompt_token.value() > 0 ? prompt_token.value() : guessed_token;
  }
};

}  // namespace reprise::scheduler
