#pragma once

#include "base/clock.h"
#include "base/stopwatch.h"
#include "scheduler/batch_cost.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// The fewest tokens that a prefill batch should have. In a shorter one the fixed cost dominates on
// any device. On Qwen3.6-35B-A3B's shapes and a CPU, a token costs 1.3 times as much in a batch of
// 64 as in one of 512, and twice as much in one of 16.
inline constexpr Position kShortestBatch = 64;

// What operations cost on this machine, in seconds, as measured while serving. The scheduler owns
// it, and only the engine's thread uses it.
struct CostModel {
  const Clock& clock;      // every decision that depends on time uses this clock
  Estimate token_seconds;  // prefilling one token, with its share of the batch's fixed cost
  BatchCost prefill_batch;
  Estimate reply_step;            // one decode step of all running replies
  Estimate checkpoint;            // saving one checkpoint
  Estimate scattered_checkpoint;  // saving one for which Engine::has_scattered_window is true
  Estimate copied_byte;           // copying one byte of a span between a sequence and RAM
  Estimate scattered_span;        // saving one span for which Engine::is_scattered is true
  Estimate disk_byte;             // loading one byte from the disk into a sequence
  Estimate bucket_byte;           // loading one byte from the bucket into a sequence
  double guessed_token_seconds =
      0;  // stands in for token_seconds in reports, until that is measured

  Stopwatch start() const { return Stopwatch(clock); }
  // The time to prefill one token, for reports. Decisions must not use it, as it may be a guess.
  double reported_token_seconds() const {
    return token_seconds.value() > 0 ? token_seconds.value() : guessed_token_seconds;
  }
};

}  // namespace reprise::scheduler
