// What to give up when a model does not fit in memory. No libllama, no I/O.
#pragma once

#include <functional>

namespace reprise::engine {

// What decides how much of a device's memory a model takes.
struct Placement {
  int context = 0;
  int gpu_layers = -1;        // negative is all of them
  int cpu_expert_layers = 0;  // the first layers, whose experts stay in RAM

  bool operator==(const Placement&) const = default;
};

// How far a placement may be changed.
struct Leeway {
  int least_context = 0;
  int layers = 0;  // that may leave the GPU; 0 where the user has placed them, or there is no GPU
  bool has_experts = false;
};

// Gives up context first, then experts, then whole layers, and of each no more than `fits`
// demands. If nothing fits, it returns the least that the leeway allows. Asks `fits` about 20
// times at most.
Placement fit(Placement wanted, const Leeway& leeway,
              const std::function<bool(const Placement&)>& fits);

}  // namespace reprise::engine
