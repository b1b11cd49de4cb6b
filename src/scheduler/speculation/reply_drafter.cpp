#include "scheduler/speculation/reply_drafter.h"

#include <algorithm>
#include <utility>

namespace reprise::scheduler {

void ReplyDrafter::note(DraftEvidence evidence, bool was_right, AcceptanceRates& shared) {
  rates_.note(evidence, was_right);
  shared.note(evidence, was_right);
}

void ReplyDrafter::score(Tokens& guessed, Token token, DraftEvidence evidence,
                         AcceptanceRates& shared) {
  if (guessed.empty()) return;
  const bool is_right = guessed.front() == token;
  note(evidence, is_right, shared);
  guessed.erase(guessed.begin(), is_right ? guessed.begin() + 1 : guessed.end());
}

void ReplyDrafter::follow(TokenView text, AcceptanceRates& shared) {
  if (followed_ == 0) followed_ = length(text);
  for (; followed_ < length(text); ++followed_) {
    const TokenView before = text.first(followed_);
    const Token token = text[followed_];
    index_.extend(before);
    if (const auto guess = index_.guess(before, before))
      note(DraftEvidence::of_lookup(*guess), guess->token == token, shared);
    score(forced_, token, DraftEvidence::of_grammar(), shared);
    score(model_draft_, token, DraftEvidence::of_model(followed_ - model_draft_from_), shared);
  }
  index_.extend(text);
}

// An empty draft counts as a wrong token. The model has cost time for nothing, so it should be
// asked less often.
void ReplyDrafter::set_model_draft(Tokens tokens, AcceptanceRates& shared) {
  if (tokens.empty()) note(DraftEvidence::of_model(0), false, shared);
  model_draft_ = std::move(tokens);
  model_draft_from_ = followed_;
}

DraftChain ReplyDrafter::chain(TokenView text, Position most, const AcceptanceRates& shared,
                               const std::function<bool(Token)>& ends) const {
  // A token with a smaller chance of being accepted is not worth verifying on any device.
  constexpr double kLeastChance = 1.0 / 256;
  const TokenView last = text.last(std::min(length(text), engine::NgramIndex::kLongestMatch));
  Tokens recent(last.begin(), last.end());
  DraftChain chain;
  for (double all_right = 1; length(chain.tokens) < most;) {
    const Position at = length(chain.tokens);
    Token token = 0;
    double best = 0;
    const auto offer = [&](Token offered, DraftEvidence evidence) {
      const double odds = chance(evidence, shared);
      if (odds > best) std::tie(token, best) = std::pair(offered, odds);
    };
    const auto goes_on = [&](TokenView guessed) {
      return length(guessed) > at && common_prefix(guessed, chain.tokens) == at;
    };
    if (const auto guess = index_.guess(text, recent))
      offer(guess->token, DraftEvidence::of_lookup(*guess));
    if (goes_on(forced_)) offer(forced_[at], DraftEvidence::of_grammar());
    if (goes_on(model_draft_))
      offer(model_draft_[at], DraftEvidence::of_model(followed_ - model_draft_from_ + at));
    all_right *= best;
    if (all_right < kLeastChance || ends(token)) break;
    chain.tokens.push_back(token);
    chain.chances.push_back(best);
    recent.push_back(token);
  }
  return chain;
}

}  // namespace reprise::scheduler
