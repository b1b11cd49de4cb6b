#include "engine/speculation/ngram_index.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace reprise::engine {
namespace {

constexpr int kMostOccurrences = 8;  // only the latest occurrences vote
// The most links that are followed, since other n-grams with the same hash share a chain.
constexpr int kMostLinks = 64;

std::size_t bucket_of(TokenView ngram, std::size_t buckets) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  std::uint64_t hash = 0;
  for (const Token token : ngram) hash = (hash + static_cast<std::uint32_t>(token)) * kGoldenRatio;
  return (hash >> 32U) & (buckets - 1);
}

Position common_suffix(TokenView a, TokenView b) {
  const Position most = std::min({length(a), length(b), NgramIndex::kLongestMatch});
  Position count = 0;
  while (count < most && a[a.size() - 1 - count] == b[b.size() - 1 - count]) ++count;
  return count;
}

// Counts the votes of earlier occurrences for the next token. In a tie, the token that got a vote
// first wins.
class Ballot {
 public:
  void add(Token token, Position matched) {
    auto found = std::ranges::find(guesses_, token, &NgramGuess::token);
    if (found == guesses_.end()) found = guesses_.insert(found, {.token = token});
    found->matched = std::max(found->matched, matched);
    ++found->votes;
    found->share += matched * matched;
    total_ += matched * matched;
    ++votes_;
  }

  int votes() const { return votes_; }

  NgramGuess winner() const {
    NgramGuess best = std::ranges::max(guesses_, {}, &NgramGuess::share);
    best.share /= total_;
    return best;
  }

 private:
  std::vector<NgramGuess> guesses_;
  double total_ = 0;
  int votes_ = 0;
};

}  // namespace

void NgramIndex::extend(TokenView text) {
  constexpr std::size_t kFewestBuckets = 1024;
  for (auto& [order, latest, earlier] : chains_) {
    if (latest.size() < text.size()) {
      latest.assign(std::bit_ceil(std::max(text.size(), kFewestBuckets)), 0);
      earlier.clear();
    }
    const auto added = static_cast<Position>(earlier.size());
    earlier.resize(text.size());
    for (Position end = std::max(added, order); end < length(text); ++end) {
      if (text[end] < 0) continue;  // an image is never drafted
      const std::size_t bucket = bucket_of(slice(text, end - order, end), latest.size());
      earlier[end] = std::exchange(latest[bucket], end);
    }
  }
}

std::optional<NgramGuess> NgramIndex::guess(TokenView text, TokenView recent) const {
  for (const auto& [order, latest, earlier] : chains_) {
    if (length(recent) < order || latest.empty()) continue;
    Ballot ballot;
    Position end = latest[bucket_of(recent.last(order), latest.size())];
    for (int link = 0; end > 0 && link < kMostLinks && ballot.votes() < kMostOccurrences; ++link) {
      const Position matched = common_suffix(text.first(end), recent);
      if (matched >= order) ballot.add(text[end], matched);
      end = earlier[end];
    }
    if (ballot.votes() > 0) return ballot.winner();
  }
  return std::nullopt;
}

}  // namespace reprise::engine
