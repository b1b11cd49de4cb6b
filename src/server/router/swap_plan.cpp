#include "server/router/swap_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace reprise::server {
namespace {

// What the requests so far in the queue need of a model.
enum class Claim : std::uint8_t { kNone, kWanted, kToStop };

// Among the unclaimed models that hold a place, prefers an idle one, then the least recently used.
std::optional<std::size_t> choose_model_to_stop(std::span<const ModelUse> models,
                                                std::span<const Claim> claims) {
  const auto rank = [&](std::size_t i) {
    return std::pair(models[i].requests > 0, models[i].last_used);
  };
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const bool has_room =
        models[i].phase == ModelPhase::kLoaded || models[i].phase == ModelPhase::kLoading;
    if (!has_room || claims[i] != Claim::kNone) continue;
    if (!best || rank(i) < rank(*best)) best = i;
  }
  return best;
}

}  // namespace

SwapPlan plan_swaps(std::span<const ModelUse> models, std::span<const std::size_t> queue,
                    int most) {
  const auto count = [&](ModelPhase phase) {
    return std::ranges::count(models, phase, &ModelUse::phase);
  };
  // `free` counts the processes that may still be started, and `leaving` the places that stopping
  // models will free.
  auto free = count(ModelPhase::kStopped) + (most == 0 ? 0 : most - std::ssize(models));
  auto leaving = count(ModelPhase::kStopping);
  std::vector<Claim> claims(models.size());
  SwapPlan plan;
  for (std::size_t place = 0; place < queue.size(); ++place) {
    const std::size_t model = queue[place];
    if (claims[model] == Claim::kToStop) continue;
    const bool is_first = std::exchange(claims[model], Claim::kWanted) == Claim::kNone;
    const ModelPhase phase = models[model].phase;
    if (phase == ModelPhase::kLoaded) plan.admitted.push_back(place);
    if (!is_first || phase == ModelPhase::kLoaded || phase == ModelPhase::kLoading) continue;
    // This is the first request for a model that needs a place. Start it now, or reserve a place
    // that is being freed, or reserve a free place until its own old process has ended, or evict
    // another model.
    if (phase == ModelPhase::kStopped && free > 0) {
      --free;
      plan.started.push_back(model);
    } else if (leaving > 0) {
      --leaving;
    } else if (phase == ModelPhase::kStopping && free > 0) {
      --free;
    } else if (const std::optional<std::size_t> other = choose_model_to_stop(models, claims)) {
      claims[*other] = Claim::kToStop;
      if (models[*other].requests == 0) plan.stopped.push_back(*other);
    }
  }
  return plan;
}

}  // namespace reprise::server
