// Decides which waiting requests go on, and which models start and stop to let the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace reprise::server {

enum class ModelPhase : std::uint8_t { kStopped, kLoading, kLoaded, kStopping };

struct ModelUse {
  ModelPhase phase = ModelPhase::kStopped;
  int requests = 0;  // that it is serving
  double last_used = 0;
};

struct SwapPlan {
  std::vector<std::size_t> admitted;  // places in the queue
  std::vector<std::size_t> started;   // models
  std::vector<std::size_t> stopped;

  bool operator==(const SwapPlan&) const = default;
};

// `queue` has the model of each waiting request, the oldest first. At most `most` models have a
// process, or any number if it is 0. The idle model that was used longest ago makes room. One that
// is loading counts as idle, unless an earlier request waits for it. If all are busy, later
// requests for one of them wait too, so that none starves.
SwapPlan plan_swaps(std::span<const ModelUse> models, std::span<const std::size_t> queue, int most);

}  // namespace reprise::server
