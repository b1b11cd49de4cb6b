// The policy of speculative decoding. It decides how much of each reply's draft a decode step
// verifies, and in which batches, so as to generate the most expected tokens for the cost. These
// are pure functions, and Drafter carries out their plans.
//
// A run is one reply's part of a batch. Costs are in the relative unit of StepCosts.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/tokens.h"

namespace reprise::scheduler {

// One reply and the draft that it could verify.
struct DraftOffer {
  // Tokens that must be run before the draft: the last sampled token, plus accepted draft tokens
  // that were rolled back.
  Position pending = 1;
  Position room = 0;            // the most draft and padding tokens that this reply may add
  std::vector<double> chances;  // that each draft token is right, if those before it are
};

// The costs and limits of one decode step.
struct StepRules {
  // The cost of a batch, indexed by its number of tokens. The last index is the largest batch
  // allowed.
  std::span<const double> costs;
  Position room = 0;   // the most draft and padding tokens of all replies together
  Position least = 0;  // a shorter draft is not verified
  // With recurrent state, all runs of a batch must be equally long. And if more than `snapshots`
  // tokens of a run are rejected, the whole run is rolled back, and its accepted tokens must be run
  // again.
  bool is_recurrent = false;
  Position snapshots = 0;
};

struct PlannedRun {
  std::size_t reply = 0;  // an index into the offers
  Position drafted = 0;   // draft tokens to verify
  Position padding = 0;   // dummy tokens that make the run as long as the others in its batch

  bool operator==(const PlannedRun&) const = default;
};

struct StepPlan {
  std::vector<std::vector<PlannedRun>> batches;  // each in the order of the replies
  double tokens = 0;                             // how many the step is expected to generate
  double cost = 0;  // includes the expected cost of running rolled-back tokens again

  double speed() const { return tokens / cost; }
};

// Plans one step, in which every reply gets exactly one run. `spent` is the cost that drafting has
// already had in this step.
StepPlan plan_step(std::span<const DraftOffer> replies, const StepRules& rules, double spent = 0);

// Returns how many tokens to ask the draft model for, or 0 if asking does not pay. `model_chances`
// has, for each reply, the chance of each token that the model would draft. `costs[n]` is the cost
// of asking for n tokens.
Position plan_model_draft(std::span<const DraftOffer> replies,
                          std::span<const std::vector<double>> model_chances,
                          const StepRules& rules, std::span<const double> costs);

}  // namespace reprise::scheduler
