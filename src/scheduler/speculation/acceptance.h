#pragma once

#include <array>
#include <cstddef>

#include "engine/speculation/draft_ngram.h"

namespace reprise::scheduler {

// What speaks for a drafted token. Tokens with evidence of one kind share a rate of acceptance.
struct DraftEvidence {
  static constexpr std::size_t kKinds = 28;

  static DraftEvidence of_lookup(const engine::NgramGuess& guess);
  static DraftEvidence of_grammar();
  // For the token that has `before` others before it in a model's draft.
  static DraftEvidence of_model(Position before);

  std::size_t kind = 0;
  double prior = 0;  // the chance that it is right, until that is measured
};

// How often drafted tokens of each kind have been right.
class AcceptanceRates {
 public:
  // It averages over about `memory` tokens of each kind.
  explicit AcceptanceRates(double memory) : kept_(1 - (1 / memory)) {}

  double chance(DraftEvidence evidence) const;
  void note(DraftEvidence evidence, bool was_right);
  // Moves a model's rates a little towards the prior, so that one which was given up is tried
  // again.
  void fade_model();

 private:
  struct Counts {
    double right = 0;
    double all = 0;
  };

  double kept_;
  std::array<Counts, DraftEvidence::kKinds> counts_;
};

}  // namespace reprise::scheduler
