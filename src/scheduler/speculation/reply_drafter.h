#pragma once

#include <functional>
#include <vector>

#include "engine/speculation/ngram_index.h"
#include "scheduler/speculation/acceptance_rates.h"

namespace reprise::scheduler {

// A guess at a reply's next tokens, which may be joined from several sources.
struct DraftChain {
  Tokens tokens;
  std::vector<double> chances;  // that each token is right, if those before it are
};

// Builds one reply's drafts from three sources: n-gram lookup in its own text, tokens that the
// grammar forces, and a draft model. It tracks how often each has been right in this reply. The
// `shared` arguments are the rates over all replies, which serve as the priors of this one's.
//
// RequestState owns it, and only the engine's thread calls it.
class ReplyDrafter {
 public:
  // Call this before each draft, with the prompt and the reply so far. It indexes the new tokens,
  // and scores every source's guess against them, whether or not that guess was verified.
  void follow(TokenView text, AcceptanceRates& shared);

  // The next tokens as the grammar forces them, and as the draft model guesses them. follow()
  // consumes each list as the reply matches it, and drops the rest at the first token that differs.
  bool has_forced() const { return !forced_.empty(); }
  void set_forced(Tokens tokens) { forced_ = std::move(tokens); }
  void set_model_draft(Tokens tokens, AcceptanceRates& shared);
  // Call this in a step that does not ask the draft model. See AcceptanceRates::fade_model.
  void note_model_skipped() { rates_.fade_model(); }

  // Builds a draft from the likeliest source's token at each position. It stops at `most` tokens,
  // before a token that `ends` the reply, or when the whole draft has become too unlikely.
  DraftChain chain(TokenView text, Position most, const AcceptanceRates& shared,
                   const std::function<bool(Token)>& ends) const;
  double chance(DraftEvidence evidence, const AcceptanceRates& shared) const {
    return rates_.chance({evidence.kind, shared.chance(evidence)});
  }

 private:
  // The reply's own rates average over few tokens, because it moves between prose, code and quotes.
  static constexpr double kMemory = 32;

  void note(DraftEvidence evidence, bool was_right, AcceptanceRates& shared);
  void score(Tokens& guessed, Token token, DraftEvidence evidence, AcceptanceRates& shared);

  engine::NgramIndex index_;
  AcceptanceRates rates_{kMemory};
  Position followed_ = 0;  // the length of the text at the last follow()
  Tokens forced_;
  Tokens model_draft_;
  Position model_draft_from_ = 0;  // the position at which the model's draft began
};

}  // namespace reprise::scheduler
