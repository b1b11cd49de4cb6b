#pragma once

#include "scheduler/cache/cache_controller.h"
#include "scheduler/request/running_request.h"

namespace reprise::scheduler {

// Chooses where the next batch of a prompt ends. A checkpoint can usually be saved only at the end
// of a batch, so this also decides which of the planned checkpoints are saved.
//
// The scheduler owns it, and only the engine's thread calls it.
class PrefillSizer {
 public:
  PrefillSizer(const engine::Engine& engine, const CacheController& controller,
               const CostModel& costs)
      : engine_(engine), controller_(controller), costs_(costs) {}

  // Returns how many tokens the request's next batch takes, and updates its planned checkpoints to
  // match. If `others_wait` for the engine, the batch is kept to about a second.
  Position cut_next_batch(RunningRequest& running, bool others_wait) const;

 private:
  void drop_costly_checkpoints(RunningRequest& running) const;
  Position longest_batch(bool others_wait) const;

  const engine::Engine& engine_;
  const CacheController& controller_;
  const CostModel& costs_;
};

}  // namespace reprise::scheduler
