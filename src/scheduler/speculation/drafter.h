#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "scheduler/request/running_request.h"
#include "scheduler/speculation/draft_policy.h"
#include "scheduler/speculation/step_costs.h"

namespace reprise::scheduler {

// One reply's run: its unread tokens, its draft, and any padding.
struct DraftRun {
  RunningRequest* running = nullptr;
  Tokens tokens;
  Position pending = 1;
  Position drafted = 0;

  TokenView draft() const { return slice(tokens, pending, pending + drafted); }
};

using DraftBatch = std::vector<DraftRun>;

// Gathers the replies' drafts, and carries the policy out with what has been measured.
class Drafter {
 public:
  Drafter(engine::Engine& engine, const Clock& clock);

  // Deals the replies, whose sequences ascend, into batches that the engine can verify. Empty if a
  // plain step is best.
  std::vector<DraftBatch> plan(std::span<RunningRequest* const> replies);
  // A step's batch of this many tokens took so long, without sampling.
  void note_batch(Position tokens, double seconds) { costs_.note_verifying(tokens, seconds); }
  void note_prefill() { costs_.lose_shape(); }

 private:
  static constexpr double kMemory = 512;

  StepRules rules_for(std::span<RunningRequest* const> replies) const;
  void reset_rates_if_repeatable();
  DraftChain chain_of(const RunningRequest& running, Position room) const;
  double draft_with_model(std::span<RunningRequest* const> replies,
                          std::span<const DraftOffer> offers, const StepRules& rules);
  std::vector<DraftBatch> to_batches(const StepPlan& plan, std::span<RunningRequest* const> replies,
                                     std::span<const DraftChain> chains) const;

  engine::Engine& engine_;
  const Clock& clock_;
  StepCosts costs_;
  AcceptanceRates rates_{kMemory};
  std::vector<std::int64_t> admissions_;  // of the last step's replies
};

}  // namespace reprise::scheduler
