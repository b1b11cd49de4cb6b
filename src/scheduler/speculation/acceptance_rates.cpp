#include "scheduler/speculation/acceptance_rates.h"

#include <algorithm>
#include <bit>
#include <span>

namespace reprise::scheduler {
namespace {

constexpr std::size_t kModelKinds = 3;  // a draft's first token, its second, and later ones
constexpr std::size_t kGrammarKind = kModelKinds;
constexpr std::size_t kFirstLookupKind = kGrammarKind + 1;
constexpr std::size_t kAgreements = 4;
constexpr std::size_t kMatchLengths = std::bit_width(unsigned{engine::NgramIndex::kLongestMatch});
static_assert(DraftEvidence::kKinds == kFirstLookupKind + (kMatchLengths * kAgreements));

// How well the earlier occurrences agree on the guess. 0: several, and all agree. 1: there is only
// one. 2: over two thirds of the weighted votes. 3: fewer.
std::size_t agreement(const engine::NgramGuess& guess) {
  if (guess.share == 1) return guess.votes > 1 ? 0 : 1;
  return guess.share > 2.0 / 3 ? 2 : 3;
}

}  // namespace

// A lookup's kind combines the match's length, in powers of two, with the agreement. The prior is
// the guess's share of the votes times n / (n + 2), for a match of n tokens. That is like Laplace's
// rule of succession: the longer a match has held, the likelier it is to hold once more.
DraftEvidence DraftEvidence::of_lookup(const engine::NgramGuess& guess) {
  const std::size_t doublings = std::bit_width(static_cast<unsigned>(guess.matched)) - 1;
  return {kFirstLookupKind + (doublings * kAgreements) + agreement(guess),
          guess.share * guess.matched / (guess.matched + 2)};
}

// The grammar makes the text certain, but the model may split it into other tokens.
DraftEvidence DraftEvidence::of_grammar() {
  return {kGrammarKind, 0.9};
}

DraftEvidence DraftEvidence::of_model(Position before) {
  return {std::min<std::size_t>(before, kModelKinds - 1), 0.75};
}

double AcceptanceRates::chance(DraftEvidence evidence) const {
  constexpr double kPriorTokens = 8;  // the prior weighs as much as this many measured tokens
  const Counts& counts = counts_.at(evidence.kind);
  return (counts.right + (kPriorTokens * evidence.prior)) / (counts.all + kPriorTokens);
}

void AcceptanceRates::note(DraftEvidence evidence, bool was_right) {
  Counts& counts = counts_.at(evidence.kind);
  counts = {(counts.right * decay_) + (was_right ? 1 : 0), (counts.all * decay_) + 1};
}

void AcceptanceRates::fade_model() {
  constexpr double kKept = 1 - (1.0 / 256);
  for (Counts& counts : std::span(counts_).first(kModelKinds)) {
    counts = {counts.right * kKept, counts.all * kKept};
  }
}

}  // namespace reprise::scheduler
