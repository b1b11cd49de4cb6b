#include "scheduler/speculation/cost_curve.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace reprise::scheduler {

void CostCurve::add(Position tokens, double cost, std::int64_t step) {
  points_[tokens].cost.add(cost);
  touch(tokens, step);
}

void CostCurve::forget_unused_since(std::int64_t step) {
  std::erase_if(points_, [&](const auto& entry) { return entry.second.used < step; });
}

bool CostCurve::is_measured(Position tokens) const {
  const auto found = points_.find(tokens);
  return found != points_.end() && found->second.cost.confirmed_value() > 0;
}

std::vector<double> CostCurve::up_to(Position most) const {
  constexpr double kOptimism = 0.875;
  std::vector<std::pair<Position, double>> known;
  for (const auto& [tokens, point] : points_) {
    if (point.cost.confirmed_value() > 0) known.emplace_back(tokens, point.cost.confirmed_value());
  }
  if (known.empty()) known.emplace_back(1, first_);
  const auto slope = [](const auto& from, const auto& to) {
    return (to.second - from.second) / (to.first - from.first);
  };
  double beyond = further_ * known.front().second / known.front().first;
  if (known.size() > 1)
    beyond = std::max(beyond / 4, kOptimism * slope(known.front(), known.back()));

  std::vector<double> costs{0};
  auto larger = known.begin();
  for (Position tokens = 1; tokens <= most; ++tokens) {
    if (larger != known.end() && larger->first == tokens) ++larger;
    if (larger == known.begin()) {
      const auto [size, cost] = *larger;
      costs.push_back(std::max(cost - (beyond * (size - tokens)), cost * tokens / size));
      continue;
    }
    const auto& smaller = *std::prev(larger);
    const double each = larger == known.end() ? beyond : kOptimism * slope(smaller, *larger);
    costs.push_back(smaller.second + (each * (tokens - smaller.first)));
  }
  return costs;
}

}  // namespace reprise::scheduler
