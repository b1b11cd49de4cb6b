// The router's policy, as a pure function: which waiting requests to admit, and which models to
// start and stop for the others. ModelPool carries out the plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace reprise::server {

enum class ModelPhase : std::uint8_t { kStopped, kLoading, kLoaded, kStopping };

struct ModelUse {
  ModelPhase phase = ModelPhase::kStopped;
  int requests = 0;  // how many it is serving
  double last_used = 0;
};

struct SwapPlan {
  std::vector<std::size_t> admitted;  // indices into the queue
  // Indices into the models.
  std::vector<std::size_t> started;
  std::vector<std::size_t> stopped;

  bool operator==(const SwapPlan&) const = default;
};

// `queue` holds the model's index for each waiting request, the oldest first. At most `most` models
// may have a process, where 0 is no limit.
//
// To make room, the least recently used idle model is stopped. A model that is still loading counts
// as idle, unless an earlier request waits for it. If all models are busy, one is chosen to drain:
// later requests for it are not admitted, so that the waiting request cannot starve.
SwapPlan plan_swaps(std::span<const ModelUse> models, std::span<const std::size_t> queue, int most);

}  // namespace reprise::server
