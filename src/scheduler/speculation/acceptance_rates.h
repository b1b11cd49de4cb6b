#pragma once

#include <array>
#include <cstddef>

#include "engine/speculation/ngram_index.h"

namespace reprise::scheduler {

// Why a drafted token is expected to be right: its source (n-gram lookup, the grammar or a draft
// model), and how strong the source's case is. Tokens of one `kind` share an acceptance rate.
struct DraftEvidence {
  static constexpr std::size_t kKinds = 28;

  static DraftEvidence of_lookup(const engine::NgramGuess& guess);
  static DraftEvidence of_grammar();
  // For a draft model's token that comes after `before` others in its draft.
  static DraftEvidence of_model(Position before);

  std::size_t kind = 0;  // less than kKinds
  double prior = 0;      // the chance that the token is right, assumed until there are measurements
};

// Moving averages of how often drafted tokens of each kind have been right. Drafter owns one for
// all replies, and each ReplyDrafter one for its own. Only the engine's thread uses them.
class AcceptanceRates {
 public:
  // Each average covers about the last `memory` tokens of its kind.
  explicit AcceptanceRates(double memory) : decay_(1 - (1 / memory)) {}

  // The chance that such a token is right: the measured rate, blended with `evidence.prior`.
  double chance(DraftEvidence evidence) const;
  void note(DraftEvidence evidence, bool was_right);
  // Moves the draft model's rates a little towards their prior. A model that is no longer asked
  // gets no new measurements, so without this it would never be tried again.
  void fade_model();

 private:
  struct Counts {
    double right = 0;
    double all = 0;
  };

  double decay_;  // the factor by which older counts shrink at each new token
  std::array<Counts, DraftEvidence::kKinds> counts_;
};

}  // namespace reprise::scheduler
