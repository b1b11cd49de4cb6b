#include "server/router/swap_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace reprise::server {
namespace {

enum class Claim : std::uint8_t { kNone, kWanted, kToLeave };

std::optional<std::size_t> first_to_leave(std::span<const ModelUse> models,
                                          std::span<const Claim> claims) {
  const auto rank = [&](std::size_t i) {
    return std::pair(models[i].requests > 0, models[i].last_used);
  };
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const bool has_room = models[i].phase == Phase::kLoaded || models[i].phase == Phase::kLoading;
    if (!has_room || claims[i] != Claim::kNone) continue;
    if (!best || rank(i) < rank(*best)) best = i;
  }
  return best;
}

}  // namespace

SwapPlan plan_swaps(std::span<const ModelUse> models, std::span<const std::size_t> queue,
                    int most) {
  const auto count = [&](Phase phase) {
    return std::ranges::count(models, phase, &ModelUse::phase);
  };
  auto free = count(Phase::kStopped) + (most == 0 ? 0 : most - std::ssize(models));
  auto leaving = count(Phase::kStopping);
  std::vector<Claim> claims(models.size());
  SwapPlan plan;
  for (std::size_t place = 0; place < queue.size(); ++place) {
    const std::size_t model = queue[place];
    if (claims[model] == Claim::kToLeave) continue;
    const bool is_first = std::exchange(claims[model], Claim::kWanted) == Claim::kNone;
    const Phase phase = models[model].phase;
    if (phase == Phase::kLoaded) plan.admitted.push_back(place);
    if (!is_first || phase == Phase::kLoaded || phase == Phase::kLoading) continue;
    if (phase == Phase::kStopped && free > 0) {
      --free;
      plan.started.push_back(model);
    } else if (leaving > 0) {
      --leaving;
    } else if (phase == Phase::kStopping && free > 0) {
      --free;
    } else if (const std::optional<std::size_t> other = first_to_leave(models, claims)) {
      claims[*other] = Claim::kToLeave;
      if (models[*other].requests == 0) plan.stopped.push_back(*other);
    }
  }
  return plan;
}

}  // namespace reprise::server
