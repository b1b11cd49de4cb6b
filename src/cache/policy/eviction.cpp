#include "cache/policy/eviction.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace reprise::cache {
namespace {

// A path that is expected after this many requests has a heat of one half.
constexpr double kHalfHeatRequests = 8;
// The chance that a path's next request forks at a position that has no checkpoint reason.
constexpr double kEditChance = 0.2;
// Within this many tokens of a path's end or its opening, forks are about equally likely anywhere.
constexpr double kEndTokens = 2048;
// The fixed cost of a missing checkpoint, in tokens of prefill, however near the previous one is.
constexpr double kMissTokens = 64;
// One round takes one victim, and at most one more for each this many that could be evicted.
constexpr std::size_t kCandidatesPerVictim = 64;

// What a candidate's price depends on, beyond the candidate itself.
struct PathContext {
  int checkpoints = 0;  // on its path from the root, its own included
  bool is_tip = true;
  Position longest = 0;                                // the length of the longest path through it
  double widest = std::numeric_limits<double>::max();  // the widest gap that all those paths allow
  bool keeps_bound = true;                             // evicting it would keep the gap bound
  double edits = 0;  // the chance of a fork between it and the candidates right after it
};

Position previous_position(std::span<const EvictionCandidate> candidates,
                           const EvictionCandidate& candidate) {
  return candidate.previous ? candidates[*candidate.previous].position : 0;
}

// The chance that the next request forks between `from` and `to`, on a path of `longest` tokens
// whose first prompt ends at `opening`.
//
// The model is that half of all edits are near the start, and half in the last turns. The first
// half is spread evenly over the first prompt, however long its system prompt is. From the first
// prompt's end, and from the path's end, the density falls as one over the distance.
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
    // The bound uses the path's present number of checkpoints. If the path later has more, an
    // existing gap may exceed the new bound until its tokens are prefilled again.
    next.keeps_bound &= candidate.position - previous_position(candidates, earlier) <= own.widest;
    next.edits += candidate.heat *
                  fork_chance(earlier.position, candidate.position, candidate.opening, own.longest);
  }
  return all;
}

// The expected tokens of prefill that evicting the candidate costs, for each byte freed. Returns
// nothing if it cannot be evicted.
//
// A request that would have resumed at the candidate has to prefill the `gap` before it. The chance
// of that grows with the gap after it, so a grid checkpoint costs about the product of its two
// gaps.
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

// Each price with its candidate's index.
using Prices = std::vector<std::pair<double, std::size_t>>;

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

  // Evicting a candidate changes the gaps of its neighbours. Their prices are then out of date, so
  // they are left for the next round.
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

// The gap after the new checkpoint is not known yet. It is assumed to be as long as the gap before,
// and as likely to be edited as an average part of the path.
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
