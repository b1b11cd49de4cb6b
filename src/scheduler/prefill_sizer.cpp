#include "scheduler/prefill_sizer.h"

#include <algorithm>

#include "base/image.h"

namespace reprise::scheduler {

Position PrefillSizer::cut_next_batch(RunningRequest& running, bool others_wait) const {
  drop_costly_checkpoints(running);
  const Position at = engine_.length(running.sequence);
  const TokenView tokens = running.request->tokens();
  if (is_image(tokens[at]))
    return cut_after(tokens, at + 1) - at;  // an image is a batch of its own

  // `stop` is the next position that no batch may cross. `grid_line` is where the next routine
  // checkpoint is due.
  Position stop = length(tokens) - (running.request->only_holds() ? 1 : 0);
  Position grid_line = std::max(running.last_checkpoint + controller_.grid(), at + 1);
  cache::CheckpointReasons& planned = running.planned_checkpoints;
  if (auto next = planned.begin(); next != planned.end()) {
    // The batch may pass one planned checkpoint, if the engine can still save it afterwards.
    const Position first = next->first;
    if (++next != planned.end()) stop = std::min(stop, next->first);
    if (stop - first > engine_.checkpoint_lookback()) stop = first;
    if (first <= grid_line) grid_line = std::max(grid_line, first + controller_.grid());
  }
  stop = next_image(tokens.first(std::min(stop, at + engine_.batch() + kShortestBatch)), at);
  if (!engine_.shape().has_checkpoints() ||
      !controller_.checkpoint_pays(running.sequence, cache::CheckpointReason::kGrid,
                                   grid_line - running.last_checkpoint)) {
    grid_line = stop;
  }

  Position end = std::min({stop, grid_line, at + longest_batch(others_wait)});
  // Short batches are slow, so this batch ends earlier rather than leave one before `stop`. A grid
  // checkpoint that was due moves with it.
  if (end < stop && stop - end < kShortestBatch && stop - at >= 2 * kShortestBatch) {
    end = stop - kShortestBatch;
    if (grid_line < stop) planned.try_emplace(end, cache::CheckpointReason::kGrid);
  }
  return end - at;
}

// Drops the planned checkpoints within the next batch that are not worth their time. A checkpoint
// costs its copy, and also one more batch if it splits a long batch in two.
void PrefillSizer::drop_costly_checkpoints(RunningRequest& running) const {
  const Position at = engine_.length(running.sequence);
  const Position end = length(running.request->tokens());
  while (!running.planned_checkpoints.empty()) {
    const auto [position, reason] = *running.planned_checkpoints.begin();
    const bool splits = std::min(position - at, end - position) >= kShortestBatch &&
                        std::min(end - position, engine_.batch()) > engine_.checkpoint_lookback();
    if (position > at + engine_.batch() ||
        controller_.checkpoint_pays(running.sequence, reason, position - running.last_checkpoint,
                                    splits ? costs_.prefill_batch.fixed() : 0)) {
      return;
    }
    running.planned_checkpoints.erase(position);
  }
}

Position PrefillSizer::longest_batch(bool others_wait) const {
  constexpr double kLongestPause = 1;  // seconds that a streaming reply stands still
  if (!others_wait) return engine_.batch();
  const Position fitting = costs_.prefill_batch.tokens_for(kLongestPause, engine_.batch());
  return std::min(engine_.batch(), std::max(fitting, kShortestBatch));
}

}  // namespace reprise::scheduler
