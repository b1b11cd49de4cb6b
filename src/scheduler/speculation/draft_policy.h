// Decides how much of each draft a step verifies, and in which batches: whatever is expected to
// write the most tokens for its cost.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/tokens.h"

namespace reprise::scheduler {

// One reply, as the policy sees it.
struct DraftOffer {
  Position pending = 1;         // more after a return to a mark
  Position room = 0;            // for a draft and padding
  std::vector<double> chances;  // of each drafted token, if those before it are right
};

struct StepRules {
  std::span<const double> costs;  // of a batch, by its tokens. None may be larger.
  Position room = 0;              // for the drafts and padding of all replies
  Position least = 0;             // a shorter draft is not verified
  // Then a batch's runs are equally long, and taking back more than `snapshots` tokens leaves the
  // whole run unread.
  bool is_recurrent = false;
  Position snapshots = 0;
};

struct PlannedRun {
  std::size_t reply = 0;
  Position drafted = 0;
  Position padding = 0;

  bool operator==(const PlannedRun&) const = default;
};

struct StepPlan {
  std::vector<std::vector<PlannedRun>> batches;  // each in the order of the replies
  double tokens = 0;                             // that it is expected to write
  double cost = 0;                               // with that of reading tokens again

  double speed() const { return tokens / cost; }
};

// Every reply gets one run. `spent` is what drafting has cost.
StepPlan plan_step(std::span<const DraftOffer> replies, const StepRules& rules, double spent = 0);

// How many tokens to ask a model for, or 0. `predicted` has each reply's chances for that model's
// tokens, and `costs` the cost of asking for so many.
Position plan_model_draft(std::span<const DraftOffer> replies,
                          std::span<const std::vector<double>> model_chances,
                          const StepRules& rules, std::span<const double> costs);

}  // namespace reprise::scheduler
