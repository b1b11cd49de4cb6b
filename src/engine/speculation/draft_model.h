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

// A request for a draft of one reply's next tokens, and its result.
struct Draft {
  SequenceId sequence = 0;
  TokenView text;     // the sequence's tokens, and then the last sampled one
  Position most = 0;  // the most tokens to draft
  Tokens tokens;
};

// Drafts tokens with a small model, an MTP (multi-token prediction) layer or DFlash, by taking the
// likeliest token at each position. The target is the model that is served. Engine owns it, and one
// thread at a time may call it.
class DraftModel {
 public:
  // `target` and its context must outlive this. Throws an Error that says why the draft does not
  // match the target, and then leaves the target's context unchanged.
  DraftModel(const Model& target, const EngineOptions& options, const StateShape& target_shape,
             Context& target_context);

  DraftState& state() { return state_; }
  // Null for the target's own MTP layer.
  const Model* own_model() const { return own_model_.get(); }

  // Fills in each draft's `tokens`, and leaves the draft's state as it was. A failure is logged and
  // not thrown: the drafts are then short or empty, and those sequences' draft state is dropped.
  void propose(std::span<Draft> drafts);

 private:
  const Model& model() const { return own_model_ ? *own_model_ : target_; }
  void draft_token_by_token(const std::vector<Draft*>& drafts);
  void draft_by_blocks(std::span<Draft* const> drafts);
  void pick_from_selector(Draft& draft, std::span<const float> rows);
  // Both append the likeliest token to the draft if it is likely enough, and return whether the
  // draft may grow further.
  bool extend(Draft& draft, std::span<const float> logits) const;
  bool extend(Draft& draft, Token token, std::span<const float> logits, float highest) const;

  const Model& target_;
  std::unique_ptr<Model> own_model_;
  DraftState state_;
  std::optional<Rollback> rollback_;  // set if drafting runs tokens into the draft's own cells
  Position longest_;  // the longest draft that the MTP heads or DFlash's block allow
  float least_probability_;
};

}  // namespace reprise::engine
