#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/speculation/draft_state.h"
#include "engine/speculation/rollback.h"

namespace reprise::engine {

// A guess at how one reply goes on.
struct Draft {
  SequenceId sequence = 0;
  TokenView text;     // what the sequence holds, and the one token that it has not read
  Position most = 0;  // tokens to guess
  Tokens tokens;
};

// Drafts with a small model, an MTP layer or DFlash, by taking the likeliest token at each place.
class DraftModel {
 public:
  // `target` and its context must outlive it. Throws an Error that says why the draft does not suit
  // the target, and then leaves that context as it was.
  DraftModel(const Model& target, const EngineOptions& options, const StateShape& target_shape,
             Context& target_context);

  DraftState& state() { return state_; }
  // Null for the target's own MTP layer.
  const Model* own_model() const { return own_model_.get(); }

  // Fills in the tokens, and leaves the state as it was. After a failure the drafts are short.
  void propose(std::span<Draft> drafts);

 private:
  const Model& model() const { return own_model_ ? *own_model_ : target_; }
  void draft_token_by_token(const std::vector<Draft*>& drafts);
  void draft_by_blocks(std::span<Draft* const> drafts);
  void pick_from_selector(Draft& draft, std::span<const float> rows);
  // Both return whether the draft goes on.
  bool extend(Draft& draft, std::span<const float> logits) const;
  bool extend(Draft& draft, Token token, std::span<const float> logits, float highest) const;

  const Model& target_;
  std::unique_ptr<Model> own_model_;
  DraftState state_;
  std::optional<Rollback> rollback_;  // if it reads tokens into cells of its own
  Position longest_;                  // that its heads or its block allow
  float least_probability_;
};

}  // namespace reprise::engine
