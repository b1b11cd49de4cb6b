#pragma once

#include <functional>
#include <vector>

#include "engine/speculation/draft_ngram.h"
#include "scheduler/speculation/acceptance.h"

namespace reprise::scheduler {

// A guess at how a reply goes on.
struct DraftChain {
  Tokens tokens;
  std::vector<double> chances;  // of each token, if those before it are right
};

// One reply's sources of drafts, and how each has fared in it. `shared` has the same for all
// replies, which is what this one's rates start from.
class ReplyDrafter {
 public:
  // Call it before each draft, with the prompt and the reply so far. It scores every source on the
  // new tokens, whether or not its guess was verified.
  void follow(TokenView text, AcceptanceRates& shared);

  // The next tokens, by the grammar and by a model. They hold until a token differs.
  bool has_forced() const { return !forced_.empty(); }
  void set_forced(Tokens tokens) { forced_ = std::move(tokens); }
  void set_model_draft(Tokens tokens, AcceptanceRates& shared);
  // The model was not asked in this step.
  void note_model_skipped() { rates_.fade_model(); }

  // Takes the likeliest source's token at each place, up to `most` or one that `ends` the reply.
  DraftChain chain(TokenView text, Position most, const AcceptanceRates& shared,
                   const std::function<bool(Token)>& ends) const;
  double chance(DraftEvidence evidence, const AcceptanceRates& shared) const {
    return rates_.chance({evidence.kind, shared.chance(evidence)});
  }

 private:
  static constexpr double kMemory = 32;  // a reply changes between prose, code and quotes

  void note(DraftEvidence evidence, bool was_right, AcceptanceRates& shared);
  void score(Tokens& guessed, Token token, DraftEvidence evidence, AcceptanceRates& shared);

  engine::NgramIndex index_;
  AcceptanceRates rates_{kMemory};
  Position followed_ = 0;
  Tokens forced_;
  Tokens model_draft_;
  Position model_draft_from_ = 0;
};

}  // namespace reprise::scheduler
