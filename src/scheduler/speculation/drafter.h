#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "scheduler/request/running_request.h"
#include "scheduler/speculation/draft_policy.h"
#include "scheduler/speculation/step_costs.h"

namespace reprise::scheduler {

// One reply's part of a batch that verifies drafts. `tokens` has `pending` tokens of the reply that
// are not in its sequence yet, then `drafted` draft tokens, and then any padding.
struct DraftRun {
  RunningRequest* running = nullptr;
  Tokens tokens;
  Position pending = 1;
  Position drafted = 0;

  TokenView draft() const { return slice(tokens, pending, pending + drafted); }
};

using DraftBatch = std::vector<DraftRun>;

// Prepares the speculative decoding of each step. It collects the replies' drafts, asks the draft
// model where that pays, and has plan_step() choose what to verify, from measured costs and
// acceptance rates.
//
// BatchRunner owns it, and only the engine's thread calls it.
class Drafter {
 public:
  Drafter(engine::Engine& engine, const Clock& clock);

  // Returns the step's batches, for Engine::verify. `replies` must be sorted by sequence. The
  // result is empty if a plain step, of one token for each reply, is best.
  std::vector<DraftBatch> plan(std::span<RunningRequest* const> replies);
  // Records that a decode batch of `tokens` took `seconds`, not counting the sampling.
  void note_batch(Position tokens, double seconds) { costs_.note_verifying(tokens, seconds); }
  // Call this for each prefill batch, because it replaces the graph of the last decode step.
  void note_prefill() { costs_.lose_shape(); }

 private:
  static constexpr double kMemory = 512;  // tokens that the shared acceptance rates average over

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
  std::vector<std::int64_t> admissions_;  // identifies the replies of the last step
};

}  // namespace reprise::scheduler
