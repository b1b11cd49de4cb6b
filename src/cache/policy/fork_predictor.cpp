#include "cache/policy/fork_predictor.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>

namespace reprise::cache {
namespace {

constexpr std::size_t kMostScopes = 256;
constexpr std::size_t kMostPatterns = 64;  // of one scope
constexpr int kMostFollowed = 4;           // in one prompt, as each may cost a copy and a batch cut
constexpr std::size_t kMostCues = 16;      // counted back from a prompt's end
constexpr double kFading = 0.95;

// 0 if there is none.
Position position_of(const CheckpointReasons& reasons, CheckpointReason reason) {
  const auto entry = std::ranges::find(reasons, reason, &CheckpointReasons::value_type::second);
  return entry == reasons.end() ? 0 : entry->first;
}

// A chat with no mark for its system prompt's end forks right there.
bool is_at_boundary(const CheckpointReasons& reasons, Position fork) {
  if (position_of(reasons, CheckpointReason::kTurn) > 0 &&
      position_of(reasons, CheckpointReason::kSystemEnd) == 0)
    return true;
  return std::any_of(
      reasons.lower_bound(fork - kNearbyTokens), reasons.lower_bound(fork),
      [](const auto& entry) { return entry.second != CheckpointReason::kPredictedFork; });
}

// The places after the last few occurrences of `cue`, the last first, down to `lowest`.
std::vector<Position> find_cues(TokenView prompt, const ForkPattern::Cue& cue, Position lowest,
                                std::size_t most) {
  std::vector<Position> places;
  lowest = std::max(lowest, length(cue));
  for (Position at = length(prompt); at >= lowest && places.size() < most; --at) {
    if (prompt[at - 1] == cue.back() &&
        std::ranges::equal(slice(prompt, at - length(cue), at), cue))
      places.push_back(at);
  }
  return places;
}

std::optional<ForkPattern> describe(TokenView prompt, Position fork) {
  ForkPattern::Cue cue;
  if (fork < length(cue)) return std::nullopt;
  std::ranges::copy(slice(prompt, fork - length(cue), fork), cue.begin());
  const std::vector<Position> places = find_cues(prompt, cue, fork, kMostCues);
  if (places.back() != fork) return std::nullopt;
  return ForkPattern{cue, length(places) - 1};
}

void reinforce(std::vector<ForkPattern>& patterns, const ForkPattern& seen) {
  const auto known = std::ranges::find_if(patterns, [&](const ForkPattern& pattern) {
    return pattern.cue == seen.cue && pattern.later == seen.later;
  });
  if (known == patterns.end()) {
    patterns.push_back(seen);
    return;
  }
  known->weight += 1;
  known->has_recurred = true;
}

// The next prompt may be a turn longer, and then forks one cue further on. Later cues will have
// their day too: that is worth keeping a checkpoint for, but not a cut.
std::vector<Position> expect_cues(const ForkPattern& pattern, TokenView prompt, Position known) {
  const std::vector<Position> cues = find_cues(prompt, pattern.cue, 0, pattern.later + 1);
  std::vector<Position> places;
  for (Position rank = 0; rank < length(cues); ++rank) {
    if (rank + 1 >= pattern.later || cues[rank] <= known) places.push_back(cues[rank]);
  }
  return places;
}

}  // namespace

void ForkPredictor::learn(TokenView prompt, const CheckpointReasons& reasons,
                          const AccessStats& last, Scope scope) {
  const Position fork = position_of(reasons, CheckpointReason::kFork);
  if (fork == 0 || fork >= last.prompt_end || is_at_boundary(reasons, fork)) return;
  Client& client = clients_[scope];
  client.forked = ++forks_;
  for (ForkPattern& pattern : client.patterns) pattern.weight *= kFading;
  if (const auto seen = describe(prompt, fork)) reinforce(client.patterns, *seen);
  std::ranges::stable_sort(client.patterns, std::greater(), &ForkPattern::weight);
  client.patterns.resize(std::min(client.patterns.size(), kMostPatterns));

  if (clients_.size() <= kMostScopes) return;
  clients_.erase(
      std::ranges::min_element(clients_, {}, [](const auto& one) { return one.second.forked; }));
}

void ForkPredictor::add_reasons(CheckpointReasons& reasons, TokenView prompt, Position known,
                                Scope scope) const {
  const auto client = clients_.find(scope);
  if (client == clients_.end()) return;
  const Position end = prompt_end(reasons);
  for (const ForkPattern& pattern : client->second.patterns |
                                        std::views::filter(&ForkPattern::has_recurred) |
                                        std::views::take(kMostFollowed)) {
    for (const Position at : expect_cues(pattern, prompt, known)) {
      if (at < end) reasons.try_emplace(at, CheckpointReason::kPredictedFork);
    }
  }
}

}  // namespace reprise::cache
