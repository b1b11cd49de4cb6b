#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/speculation/draft_rollback.h"
#include "engine/speculation/draft_state.h"

namespace reprise::engine {

// A guess at how one reply goes on.
struct Draft {
  SequenceId sequence = 0;
  TokenView text;     // what the sequence holds, and the one token that it has not read
  Position most = 0;  // tokens to guess
  Tokens tokens;
};

// How a draft's own file is loaded: like the target, unless `draft` says otherwise.
ModelOptions draft_model_options(const ModelOptions& target, const DraftOptions& draft);

// Drafts with a small model or an MTP layer, by taking its likeliest token again and again.
class DraftModel {
 public:
  // `target` must outlive it. Throws an Error that says why the draft does not suit the target.
  DraftModel(const Model& target, const EngineOptions& options, const StateShape& target_shape);

  DraftState& state() { return state_; }
  // Null for the target's own MTP layer.
  const Model* own_model() const { return own_model_.get(); }

  // Fills in the tokens, and leaves the state as it was. After a failure the drafts are short, and
  // their sequences lost.
  void propose(std::span<Draft> drafts);

 private:
  const Model& model() const { return own_model_ ? *own_model_ : target_; }
  void read_ahead(std::vector<Draft*> drafts);
  bool extend(Draft& draft, std::span<const float> logits) const;

  const Model& target_;
  std::unique_ptr<Model> own_model_;
  DraftState state_;
  Rollback rollback_;
  float least_probability_;
};

}  // namespace reprise::engine
