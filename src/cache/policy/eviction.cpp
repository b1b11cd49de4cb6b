#include "cache/policy/eviction.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace reprise::cache {
namespace {

constexpr double kHalfHeatRequests = 8;
constexpr double kEditChance = 0.2;  // that a path's next use forks at an unmarked place
constexpr double kEndTokens = 2048;  // this near to a path's end, all places are about as likely
constexpr double kMissTokens = 64;   // what missing a checkpoint costs, however near the next
constexpr std::size_t kCandidatesPerVictim = 64;

// What a candidate learns from those around it.
struct PathContext {
  int checkpoints = 0;  // from the root up to and including it
  bool is_tip = true;
  Position longest = 0;                                // of the paths through it
  double widest = std::numeric_limits<double>::max();  // gap that all those paths allow
  bool keeps_bound = true;                             // if it is thinned out
  double edits = 0;  // the chance of a fork in the gaps just above it
};

Position previous_position(std::span<const EvictionCandidate> candidates,
                           const EvictionCandidate& candidate) {
  return candidate.previous ? candidates[*candidate.previous].position : 0;
}

// Half of all edits are in a conversation's opening, however long its system prompt is, and half in
// its last turns. The density of each falls as one over the distance from there.
double fork_chance(double from, double to, double opening, double longest) {
  const auto early = [&](double at) {
    return (std::min(at, opening) / kEndTokens) +
           std::log1p(std::max(0.0, at - opening) / kEndTokens);
  };
  const auto late = [&](double at) { return std::log1p((longest - at) / kEndTokens); };
  return kEditChance / 2 *
         (((early(to) - early(from)) / early(longest)) + ((late(from) - late(to)) / late(0)));
}

std::vector<PathContext> contexts_of(std::span<const EvictionCandidate> candidates, Position grid) {
  std::vector<PathContext> all(candidates.size());
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto& previous = candidates[i].previous;
    all[i].checkpoints =
        (previous ? all[*previous].checkpoints : 0) + (candidates[i].bytes > 0 ? 1 : 0);
  }
  for (std::size_t i = candidates.size(); i-- > 0;) {
    const EvictionCandidate& candidate = candidates[i];
    PathContext& own = all[i];
    if (own.is_tip) {
      own.longest = candidate.position;
      own.widest =
          std::max<double>(grid, 2.0 * candidate.position / std::max(own.checkpoints - 1, 1));
    }
    if (candidate.hides_paths) own.widest = grid;
    if (!candidate.previous) continue;
    const EvictionCandidate& earlier = candidates[*candidate.previous];
    PathContext& next = all[*candidate.previous];
    next.is_tip = false;
    next.longest = std::max(next.longest, own.longest);
    next.widest = std::min(next.widest, own.widest);
    // The bound is for today's k. If the path later keeps more, a gap stays until it is read.
    next.keeps_bound &= candidate.position - previous_position(candidates, earlier) <= own.widest;
    next.edits += candidate.heat *
                  fork_chance(earlier.position, candidate.position, candidate.opening, own.longest);
  }
  return all;
}

// Whoever would have resumed at the candidate reads the gap below it. So a checkpoint that nobody
// wants in particular costs the product of the gaps on either side of it.
std::optional<double> price(const EvictionCandidate& candidate, const PathContext& context,
                            Position gap) {
  if (candidate.fixed) return std::nullopt;
  if (context.is_tip) {
    const double tokens = gap + (candidate.bytes > 0 ? kMissTokens : 0);
    return candidate.heat * tokens / static_cast<double>(candidate.bytes + candidate.tail_bytes);
  }
  if (candidate.bytes == 0 || !context.keeps_bound) return std::nullopt;
  const double tokens = (candidate.wanted * (gap + kMissTokens)) + (context.edits * gap);
  return tokens / static_cast<double>(candidate.bytes);
}

using Prices = std::vector<std::pair<double, std::size_t>>;  // with the index of the candidate

Prices price_all(std::span<const EvictionCandidate> candidates, Position grid) {
  const std::vector<PathContext> contexts = contexts_of(candidates, grid);
  Prices prices;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Position gap = candidates[i].position - previous_position(candidates, candidates[i]);
    if (const auto cost = price(candidates[i], contexts[i], gap)) prices.emplace_back(*cost, i);
  }
  return prices;
}

}  // namespace

double heat_after(double requests) {
  return kHalfHeatRequests / (kHalfHeatRequests + requests);
}

std::vector<std::size_t> choose_victims(std::span<const EvictionCandidate> candidates,
                                        Position grid) {
  Prices prices = price_all(candidates, grid);
  const std::size_t count = std::min(prices.size(), 1 + (prices.size() / kCandidatesPerVictim));
  std::ranges::partial_sort(prices, prices.begin() + static_cast<std::ptrdiff_t>(count));

  // A victim changes its neighbours' gaps, so their prices no longer hold.
  std::vector<bool> taken(candidates.size());
  std::vector<bool> precedes_taken(candidates.size());
  std::vector<std::size_t> victims;
  for (const auto& [cost, index] : std::span(prices).first(count)) {
    const auto& previous = candidates[index].previous;
    if (precedes_taken[index] || (previous && taken[*previous])) continue;
    taken[index] = true;
    if (previous) precedes_taken[*previous] = true;
    victims.push_back(index);
  }
  return victims;
}

// The gap above it is taken to be like the one below, and as likely to be edited as the average.
bool is_worth_more_than_cheapest(std::span<const EvictionCandidate> candidates, Position grid,
                                 Position gap, Position longest, std::size_t bytes) {
  const double bid = kEditChance * gap / longest * gap / static_cast<double>(bytes);
  return std::ranges::any_of(price_all(candidates, grid),
                             [&](const auto& other) { return other.first < bid; });
}

std::size_t spare_bytes(std::span<const EvictionCandidate> candidates) {
  const std::vector<PathContext> contexts = contexts_of(candidates, 0);
  std::vector<bool> taken(candidates.size());
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const EvictionCandidate& candidate = candidates[i];
    if (candidate.fixed || candidate.wanted > 0 || contexts[i].is_tip || !contexts[i].keeps_bound)
      continue;
    if (candidate.previous && taken[*candidate.previous]) continue;
    taken[i] = true;
    bytes += candidate.bytes;
  }
  return bytes;
}

}  // namespace reprise::cache
