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

// What a stop learns from those around it.
struct Outlook {
  int checkpoints = 0;  // from the root up to and including it
  bool is_tip = true;
  Position longest = 0;                                // of the paths through it
  double widest = std::numeric_limits<double>::max();  // gap that all those paths allow
  bool keeps_bound = true;                             // if it is thinned out
  double edits = 0;  // the chance of a fork in the gaps just above it
};

Position position_below(std::span<const Candidate> stops, const Candidate& stop) {
  return stop.below ? stops[*stop.below].position : 0;
}

// Edits crowd at both ends of a path, in the system prompt and the last turns: the density of forks
// falls as one over the distance from either end.
double fork_chance(double from, double to, double longest) {
  const auto odds = [&](double at) { return (kEndTokens + at) / (kEndTokens + longest - at); };
  return kEditChance * std::log(odds(to) / odds(from)) / std::log(odds(longest) / odds(0));
}

std::vector<Outlook> look_around(std::span<const Candidate> stops, Position grid) {
  std::vector<Outlook> all(stops.size());
  for (std::size_t i = 0; i < stops.size(); ++i) {
    const auto& below = stops[i].below;
    all[i].checkpoints = (below ? all[*below].checkpoints : 0) + (stops[i].bytes > 0 ? 1 : 0);
  }
  for (std::size_t i = stops.size(); i-- > 0;) {
    const Candidate& stop = stops[i];
    Outlook& own = all[i];
    if (own.is_tip) {
      own.longest = stop.position;
      own.widest = std::max<double>(grid, 2.0 * stop.position / std::max(own.checkpoints - 1, 1));
    }
    if (stop.hides_paths) own.widest = grid;
    if (!stop.below) continue;
    const Candidate& lower = stops[*stop.below];
    Outlook& next = all[*stop.below];
    next.is_tip = false;
    next.longest = std::max(next.longest, own.longest);
    next.widest = std::min(next.widest, own.widest);
    next.keeps_bound &= stop.position - position_below(stops, lower) <= own.widest;
    next.edits += stop.heat * fork_chance(lower.position, stop.position, own.longest);
  }
  return all;
}

// Whoever would have resumed at the stop reads the gap below it. So a checkpoint that nobody wants
// in particular costs the product of the gaps on either side of it.
std::optional<double> price(const Candidate& stop, const Outlook& outlook, Position gap) {
  if (stop.fixed) return std::nullopt;
  if (outlook.is_tip) {
    const double tokens = gap + (stop.bytes > 0 ? kMissTokens : 0);
    return stop.heat * tokens / static_cast<double>(stop.bytes + stop.tail_bytes);
  }
  if (stop.bytes == 0 || !outlook.keeps_bound) return std::nullopt;
  const double tokens = (stop.wanted * (gap + kMissTokens)) + (outlook.edits * gap);
  return tokens / static_cast<double>(stop.bytes);
}

using Prices = std::vector<std::pair<double, std::size_t>>;  // with the index of the stop

Prices price_all(std::span<const Candidate> stops, Position grid) {
  const std::vector<Outlook> outlooks = look_around(stops, grid);
  Prices prices;
  for (std::size_t i = 0; i < stops.size(); ++i) {
    const Position gap = stops[i].position - position_below(stops, stops[i]);
    if (const auto cost = price(stops[i], outlooks[i], gap)) prices.emplace_back(*cost, i);
  }
  return prices;
}

}  // namespace

double heat_after(double requests) {
  return kHalfHeatRequests / (kHalfHeatRequests + requests);
}

std::vector<std::size_t> choose_victims(std::span<const Candidate> stops, Position grid) {
  Prices candidates = price_all(stops, grid);
  const std::size_t count =
      std::min(candidates.size(), 1 + (candidates.size() / kCandidatesPerVictim));
  std::ranges::partial_sort(candidates, candidates.begin() + static_cast<std::ptrdiff_t>(count));

  // A victim changes its neighbours' gaps, so their prices no longer hold.
  std::vector<bool> taken(stops.size());
  std::vector<bool> under_taken(stops.size());
  std::vector<std::size_t> victims;
  for (const auto& [cost, index] : std::span(candidates).first(count)) {
    const auto& below = stops[index].below;
    if (under_taken[index] || (below && taken[*below])) continue;
    taken[index] = true;
    if (below) under_taken[*below] = true;
    victims.push_back(index);
  }
  return victims;
}

// The gap above it is taken to be like the one below, and as likely to be edited as the average.
bool outbids(std::span<const Candidate> stops, Position grid, Position gap, Position longest,
             std::size_t bytes) {
  const double bid = kEditChance * gap / longest * gap / static_cast<double>(bytes);
  return std::ranges::any_of(price_all(stops, grid),
                             [&](const auto& other) { return other.first < bid; });
}

std::size_t spare_bytes(std::span<const Candidate> stops) {
  const std::vector<Outlook> outlooks = look_around(stops, 0);
  std::vector<bool> taken(stops.size());
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < stops.size(); ++i) {
    const Candidate& stop = stops[i];
    if (stop.fixed || stop.wanted > 0 || outlooks[i].is_tip || !outlooks[i].keeps_bound) continue;
    if (stop.below && taken[*stop.below]) continue;
    taken[i] = true;
    bytes += stop.bytes;
  }
  return bytes;
}

}  // namespace reprise::cache
