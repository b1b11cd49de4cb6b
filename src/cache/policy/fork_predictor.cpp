#include "cache/policy/fork_predictor.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <ranges>

namespace reprise::cache {
namespace {

using Frame = ForkPattern::Frame;

constexpr std::size_t kMostScopes = 256;
constexpr std::size_t kMostPatterns = 64;  // of one scope
constexpr int kMostFollowed = 4;           // in one prompt, as each may cost a copy and a batch cut
constexpr std::size_t kMostCues = 16;      // counted back from a prompt's end
constexpr double kFading = 0.95;
constexpr Position kSamePlace = 48;
// Two dates start alike, so the next fork may come a little sooner.
constexpr Position kMargin = 8;

// 0 if there is none.
Position position_of(const Marks& marks, Mark mark) {
  const auto entry = std::ranges::find(marks, mark, &Marks::value_type::second);
  return entry == marks.end() ? 0 : entry->first;
}

// A chat with no mark for its system prompt's end forks right there.
bool is_at_boundary(const Marks& marks, Position fork) {
  if (position_of(marks, Mark::kTurn) > 0 && position_of(marks, Mark::kSystemEnd) == 0) return true;
  return std::any_of(marks.lower_bound(fork - kNearby), marks.lower_bound(fork),
                     [](const auto& entry) { return entry.second != Mark::kPredicted; });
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

std::vector<ForkPattern> describe(TokenView prompt, const Marks& marks, Position fork,
                                  const AccessStats& last) {
  std::vector<ForkPattern> ways;
  if (ForkPattern::Cue cue; fork >= length(cue)) {
    std::ranges::copy(slice(prompt, fork - length(cue), fork), cue.begin());
    const std::vector<Position> places = find_cues(prompt, cue, fork, kMostCues);
    if (places.back() == fork) ways.push_back({Frame::kCue, length(places) - 1, cue});
  }
  if (const Position system_end = position_of(marks, Mark::kSystemEnd); system_end > 0) {
    ways.push_back({Frame::kSystemEnd, fork - system_end});
  }
  ways.push_back({Frame::kStart, fork});
  ways.push_back({Frame::kTip, fork - last.prompt});
  return ways;
}

void reinforce(std::vector<ForkPattern>& patterns, const ForkPattern& seen) {
  const Position tolerance = seen.frame == Frame::kCue ? 0 : kSamePlace;
  const auto known = std::ranges::find_if(patterns, [&](const ForkPattern& pattern) {
    return pattern.frame == seen.frame && pattern.cue == seen.cue &&
           std::abs(pattern.offset - seen.offset) <= tolerance;
  });
  if (known == patterns.end()) {
    patterns.push_back(seen);
    return;
  }
  known->offset = std::min(known->offset, seen.offset);
  known->weight += 1;
  known->forks = std::min(known->forks + 1, 3);
}

// Forks crowd near tips, where two often meet by chance.
bool is_settled(const ForkPattern& pattern) {
  return pattern.forks >= (pattern.frame == Frame::kTip ? 3 : 2);
}

// The next prompt may be a turn longer, and then forks one cue further on. Later cues will have
// their day too: that is worth keeping a checkpoint for, but not a cut.
std::vector<Position> expect_cues(const ForkPattern& pattern, TokenView prompt, Position known) {
  const std::vector<Position> cues = find_cues(prompt, pattern.cue, 0, pattern.offset + 1);
  std::vector<Position> places;
  for (Position rank = 0; rank < length(cues); ++rank) {
    if (rank + 1 >= pattern.offset || cues[rank] <= known) places.push_back(cues[rank]);
  }
  return places;
}

}  // namespace

void ForkPredictor::learn(TokenView prompt, const Marks& marks, const AccessStats& last,
                          Scope scope) {
  const Position fork = position_of(marks, Mark::kFork);
  if (fork == 0 || fork >= last.prompt || is_at_boundary(marks, fork)) return;
  Client& client = clients_[scope];
  client.forked = ++forks_;
  for (ForkPattern& pattern : client.patterns) pattern.weight *= kFading;
  for (const ForkPattern& seen : describe(prompt, marks, fork, last))
    reinforce(client.patterns, seen);
  std::ranges::stable_sort(client.patterns, std::greater(), &ForkPattern::weight);
  client.patterns.resize(std::min(client.patterns.size(), kMostPatterns));

  if (clients_.size() <= kMostScopes) return;
  clients_.erase(
      std::ranges::min_element(clients_, {}, [](const auto& one) { return one.second.forked; }));
}

void ForkPredictor::mark(Marks& marks, TokenView prompt, Position system_end, Position known,
                         Scope scope) const {
  const auto client = clients_.find(scope);
  if (client == clients_.end()) return;
  const Position end = prompt_end(marks);
  const auto add = [&](Position at) {
    if (at > 0 && at < end) marks.try_emplace(at, Mark::kPredicted);
  };
  for (const ForkPattern& pattern :
       client->second.patterns | std::views::filter(is_settled) | std::views::take(kMostFollowed)) {
    const Position offset = pattern.offset - kMargin;
    if (pattern.frame == Frame::kStart) add(offset);
    if (pattern.frame == Frame::kSystemEnd && system_end > 0) add(system_end + offset);
    if (pattern.frame == Frame::kTip) add(end + offset);
    if (pattern.frame == Frame::kCue)
      std::ranges::for_each(expect_cues(pattern, prompt, known), add);
  }
}

}  // namespace reprise::cache
