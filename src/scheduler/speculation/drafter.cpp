#include "scheduler/speculation/drafter.h"

#include <algorithm>
#include <utility>

#include "engine/model/vocabulary.h"

namespace reprise::scheduler {

Drafter::Drafter(engine::Engine& engine, const Clock& clock)
    : engine_(engine),
      clock_(clock),
      costs_(engine.drafting().token_cost,
             engine.keeps_state_on_gpu() ? StepCosts::kGpuToken : StepCosts::kCpuToken) {}

// When the options fix the token cost, results must be repeatable, so a request's drafts must not
// depend on other requests. The shared rates are therefore reset after each update.
void Drafter::reset_rates_if_repeatable() {
  if (engine_.drafting().token_cost) rates_ = AcceptanceRates(kMemory);
}

// Drafts may take only free cells, so they never evict anything. They get no room at all until a
// plain step of these replies has been timed.
StepRules Drafter::rules_for(std::span<RunningRequest* const> replies) const {
  const auto count = static_cast<Position>(replies.size());
  Position room = engine_.most_logits() - count;
  if (engine_.uses_cells()) {
    Position free = engine_.cells().free();
    for (const RunningRequest* running : replies) free -= 1 + running->lag;
    room = std::min(room, free);
  }
  return {.room = costs_.needs_timing(count) ? 0 : std::max(room, 0),
          .least = std::min(engine_.drafting().least_tokens, engine_.drafting().longest()),
          .is_recurrent = engine_.rollback().is_recurrent(),
          .snapshots = engine_.rollback().snapshots()};
}

DraftChain Drafter::chain_of(const RunningRequest& running, Position room) const {
  const RequestState& request = *running.request;
  return request.drafter.chain(request.tokens(), room, rates_,
                               [&](Token token) { return request.vocabulary().ends_reply(token); });
}

std::vector<DraftBatch> Drafter::plan(std::span<RunningRequest* const> replies) {
  std::vector<std::int64_t> admissions;
  for (const RunningRequest* running : replies) admissions.push_back(running->admission);
  if (std::exchange(admissions_, admissions) != admissions)
    costs_.interrupt(static_cast<Position>(replies.size()));

  StepRules rules = rules_for(replies);
  const std::vector<double> costs =
      costs_.next_step(engine_.micro_batch(), /*go_on=*/engine_.drafting().has_state());
  rules.costs = costs;
  std::vector<DraftChain> chains;
  std::vector<DraftOffer> offers;
  for (const RunningRequest* running : replies) {
    RequestState& request = *running->request;
    const Position room = std::clamp(request.draft_room(), 0,
                                     std::min(rules.room, engine_.drafting().longest_chain()));
    if (room > 0) {
      request.drafter.follow(request.tokens(), rates_);
      reset_rates_if_repeatable();
      if (!request.drafter.has_forced())
        request.drafter.set_forced(request.compute_forced_tokens(room));
    }
    chains.push_back(chain_of(*running, room));
    offers.push_back({1 + running->lag, room, chains.back().chances});
  }
  double spent = 0;
  if (engine_.drafting().has_state()) {
    spent = draft_with_model(replies, offers, rules);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      chains[i] = chain_of(*replies[i], offers[i].room);
      offers[i].chances = chains[i].chances;
    }
  }
  return to_batches(plan_step(offers, rules, spent), replies, chains);
}

// Asks the draft model or the MTP layer for drafts if that pays, and returns the cost. A reply with
// a lag gets none, because the draft's state follows the engine's, which lacks those tokens.
double Drafter::draft_with_model(std::span<RunningRequest* const> replies,
                                 std::span<const DraftOffer> offers, const StepRules& rules) {
  const Position longest = std::min(engine_.drafting().longest(), rules.room);
  std::vector<std::vector<double>> chances(replies.size());
  for (std::size_t i = 0; i < replies.size(); ++i) {
    const Position most = replies[i]->lag > 0 ? 0 : std::min(longest, offers[i].room);
    for (Position before = 0; before < most; ++before) {
      chances[i].push_back(
          replies[i]->request->drafter.chance(DraftEvidence::of_model(before), rates_));
    }
  }
  const std::vector<double> costs = costs_.model_drafting(longest);
  const Position count = plan_model_draft(offers, chances, rules, costs);
  if (count == 0) {
    rates_.fade_model();
    for (const RunningRequest* running : replies) running->request->drafter.note_model_skipped();
    return 0;
  }
  std::vector<engine::Draft> drafts;
  for (Position room = rules.room; const RunningRequest* running : replies) {
    const auto most =
        std::min<Position>({count, room, static_cast<Position>(chances[drafts.size()].size())});
    drafts.push_back(
        {.sequence = running->sequence, .text = running->request->tokens(), .most = most});
    room -= most;
  }
  const Stopwatch watch(clock_);
  engine_.propose(drafts);
  costs_.note_model_drafting(count, watch.seconds());
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (drafts[i].most == 0) continue;
    replies[i]->request->drafter.set_model_draft(std::move(drafts[i].tokens), rates_);
    reset_rates_if_repeatable();
  }
  return costs[count];
}

// Fills in the plan's tokens, and splits a batch wherever libllama would. Returns no batches if
// every run is a single token.
std::vector<DraftBatch> Drafter::to_batches(const StepPlan& plan,
                                            std::span<RunningRequest* const> replies,
                                            std::span<const DraftChain> chains) const {
  std::vector<DraftBatch> batches;
  bool is_plain = true;
  for (const std::vector<PlannedRun>& runs : plan.batches) {
    batches.emplace_back();
    for (const auto& [reply, drafted, padding] : runs) {
      RunningRequest* running = replies[reply];
      const TokenView pending = running->request->tokens().last(1 + running->lag);
      Tokens tokens(pending.begin(), pending.end());
      std::copy_n(chains[reply].tokens.begin(), drafted, std::back_inserter(tokens));
      tokens.resize(tokens.size() + padding, 0);
      is_plain &= tokens.size() == 1;
      if (!batches.back().empty() &&
          engine_.splits_between(batches.back().back().running->sequence, running->sequence)) {
        batches.emplace_back();
      }
      batches.back().push_back({running, std::move(tokens), length(pending), drafted});
    }
  }
  if (is_plain) batches.clear();
  return batches;
}

}  // namespace reprise::scheduler
