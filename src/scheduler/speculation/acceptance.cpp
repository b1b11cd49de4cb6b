#include "scheduler/speculation/acceptance.h"

#include <algorithm>
#include <bit>
#include <span>

namespace reprise::scheduler {
namespace {

constexpr std::size_t kModelKinds = 3;  // its first token, its second, and later ones
constexpr std::size_t kGrammarKind = kModelKinds;
constexpr std::size_t kFirstLookupKind = kGrammarKind + 1;
constexpr std::size_t kAgreements = 4;
constexpr std::size_t kMatchLengths = std::bit_width(unsigned{engine::NgramIndex::kLongestMatch});
static_assert(DraftEvidence::kKinds == kFirstLookupKind + (kMatchLengths * kAgreements));

std::size_t agreement(const engine::NgramGuess& guess) {
  if (guess.share == 1) return guess.votes > 1 ? 0 : 1;
  return guess.share > 2.0 / 3 ? 2 : 3;
}

}  // namespace

// The prior is the rule of succession, for a match that has held so many times since it failed.
DraftEvidence DraftEvidence::of_lookup(const engine::NgramGuess& guess) {
  const std::size_t doublings = std::bit_width(static_cast<unsigned>(guess.matched)) - 1;
  return {kFirstLookupKind + (doublings * kAgreements) + agreement(guess),
          guess.share * guess.matched / (guess.matched + 2)};
}

// The text is certain, but the model may cut it into other tokens.
DraftEvidence DraftEvidence::of_grammar() {
  return {kGrammarKind, 0.9};
}

DraftEvidence DraftEvidence::of_model(Position before) {
  return {std::min<std::size_t>(before, kModelKinds - 1), 0.75};
}

double AcceptanceRates::chance(DraftEvidence evidence) const {
  constexpr double kPriorTokens = 8;
  const Counts& counts = counts_.at(evidence.kind);
  return (counts.right + (kPriorTokens * evidence.prior)) / (counts.all + kPriorTokens);
}

void AcceptanceRates::note(DraftEvidence evidence, bool was_right) {
  Counts& counts = counts_.at(evidence.kind);
  counts = {(counts.right * kept_) + (was_right ? 1 : 0), (counts.all * kept_) + 1};
}

void AcceptanceRates::fade_model() {
  constexpr double kKept = 1 - (1.0 / 256);
  for (Counts& counts : std::span(counts_).first(kModelKinds)) {
    counts = {counts.right * kKept, counts.all * kKept};
  }
}

}  // namespace reprise::scheduler
