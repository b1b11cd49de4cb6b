#pragma once

#include "engine/engine.h"
#include "scheduler/cost_model.h"

namespace reprise::scheduler {

// Times prefill for the cost model, without waiting for the device after each batch. A GPU computes
// one batch while the host prepares the next, so a single llama_decode says little. The batches
// between two waits are therefore timed together.
//
// RamTier owns it, and only the engine's thread calls it.
class PrefillTimer {
 public:
  PrefillTimer(engine::Engine& engine, CostModel& costs) : engine_(engine), costs_(costs) {}

  // Records that the call which ran a prompt's text at the positions [from, to) returned after
  // `seconds`. The device may still be computing it.
  void add_batch(Position from, Position to, double seconds);
  // Waits for the device, adds the recorded batches to the cost model, and returns the seconds that
  // it waited. Call it before timing anything else. Throws what Engine::wait throws.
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
