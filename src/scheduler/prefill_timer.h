#pragma once

#include "engine/engine.h"
#include "scheduler/cost_model.h"

namespace reprise::scheduler {

// Times prefill for the cost model without waiting for each batch. A GPU computes one batch while
// the host prepares the next, so only the batches between two waits have a time, all together.
class PrefillTimer {
 public:
  PrefillTimer(engine::Engine& engine, CostModel& costs) : engine_(engine), costs_(costs) {}

  // The call for a batch of a prompt's text, at the positions [from, to), took so long.
  void add_batch(Position from, Position to, double seconds);
  // Waits for the device, enters those batches' cost, and returns how long it waited. Call it
  // before timing anything else. Throws as Engine::wait does.
  double wait();

 private:
  struct Batches {
    Position from = 0;
    Position tokens = 0;
    int count = 0;
    double seconds = 0;
  };

  engine::Engine& engine_;
  CostModel& costs_;
  Batches pending_;
};

}  // namespace reprise::scheduler
