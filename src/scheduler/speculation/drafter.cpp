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

// With a given cost, a request's drafts depend on nothing that came before it.
AcceptanceRates& Drafter::shared_rates() {
  if (engine_.drafting().token_cost) rates_ = AcceptanceRates(kMemory);
  return rates_;
}

// Drafts take only free cells, so they never evict anything.
StepRules Drafter::rules_for(std::span<Running* const> replies) const {
  const auto count = static_cast<Position>(replies.size());
  Position room = engine_.most_logits() - count;
  if (engine_.uses_cells()) {
    Position free = engine_.cells().free();
    for (const Running* running : replies) free -= 1 + running->lag;
    room = std::min(room, free);
  }
  return {.room = costs_.needs_timing(count) ? 0 : std::max(room, 0),
          .least = std::min(engine_.drafting().least_tokens, engine_.drafting().longest()),
          .is_recurrent = engine_.rollback().is_recurrent(),
          .snapshots = engine_.rollback().snapshots()};
}

Chain Drafter::chain_of(const Running& running, Position room) {
  const RequestState& request = *running.request;
  return request.drafter.chain(request.tokens(), room, shared_rates(),
                               [&](Token token) { return request.vocabulary().ends_reply(token); });
}

std::vector<Attempts> Drafter::plan(std::span<Running* const> replies) {
  std::vector<std::int64_t> admissions;
  for (const Running* running : replies) admissions.push_back(running->admission);
  if (std::exchange(admissions_, admissions) != admissions)
    costs_.interrupt(static_cast<Position>(replies.size()));

  StepRules rules = rules_for(replies);
  const std::vector<double> costs =
      costs_.next_step(engine_.micro_batch(), /*go_on=*/engine_.drafting().has_state());
  rules.costs = costs;
  std::vector<Chain> chains;
  std::vector<Prospect> prospects;
  for (const Running* running : replies) {
    RequestState& request = *running->request;
    const Position room = std::clamp(request.draft_room(), 0,
                                     std::min(rules.room, engine_.drafting().longest_chain()));
    if (room > 0) {
      request.drafter.follow(request.tokens(), shared_rates());
      if (!request.drafter.has_forced()) request.drafter.set_forced(request.forced(room));
    }
    chains.push_back(chain_of(*running, room));
    prospects.push_back({1 + running->lag, room, chains.back().chances});
  }
  double spent = 0;
  if (engine_.drafting().has_state()) {
    spent = predict(replies, prospects, rules);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      chains[i] = chain_of(*replies[i], prospects[i].room);
      prospects[i].chances = chains[i].chances;
    }
  }
  return deal(plan_step(prospects, rules, spent), replies, chains);
}

// Asks the draft model or MTP layer where that pays, and returns the cost. Its state follows the
// engine's, so it has nothing to say while a reply lags.
double Drafter::predict(std::span<Running* const> replies, std::span<const Prospect> prospects,
                        const StepRules& rules) {
  const Position longest = std::min(engine_.drafting().longest(), rules.room);
  std::vector<std::vector<double>> chances(replies.size());
  for (std::size_t i = 0; i < replies.size(); ++i) {
    const Position most = replies[i]->lag > 0 ? 0 : std::min(longest, prospects[i].room);
    for (Position before = 0; before < most; ++before) {
      chances[i].push_back(
          replies[i]->request->drafter.chance(Evidence::of_model(before), shared_rates()));
    }
  }
  const std::vector<double> costs = costs_.predicting(longest);
  const Position count = plan_prediction(prospects, chances, rules, costs);
  if (count == 0) {
    rates_.fade_model();
    for (const Running* running : replies) running->request->drafter.rest();
    return 0;
  }
  std::vector<engine::Draft> drafts;
  for (Position room = rules.room; const Running* running : replies) {
    const auto most =
        std::min<Position>({count, room, static_cast<Position>(chances[drafts.size()].size())});
    drafts.push_back(
        {.sequence = running->sequence, .text = running->request->tokens(), .most = most});
    room -= most;
  }
  const Stopwatch watch(clock_);
  engine_.propose(drafts);
  costs_.note_predicting(count, watch.seconds());
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (drafts[i].most == 0) continue;
    replies[i]->request->drafter.set_predicted(std::move(drafts[i].tokens), shared_rates());
  }
  return costs[count];
}

std::vector<Attempts> Drafter::deal(const StepPlan& plan, std::span<Running* const> replies,
                                    std::span<const Chain> chains) const {
  std::vector<Attempts> batches;
  bool is_plain = true;
  for (const std::vector<PlannedRun>& runs : plan.batches) {
    batches.emplace_back();
    for (const auto& [reply, drafted, padding] : runs) {
      Running* running = replies[reply];
      const TokenView unread = running->request->tokens().last(1 + running->lag);
      Tokens tokens(unread.begin(), unread.end());
      std::copy_n(chains[reply].tokens.begin(), drafted, std::back_inserter(tokens));
      tokens.resize(tokens.size() + padding, 0);
      is_plain &= tokens.size() == 1;
      if (!batches.back().empty() &&
          engine_.splits_between(batches.back().back().running->sequence, running->sequence)) {
        batches.emplace_back();
      }
      batches.back().push_back({running, std::move(tokens), length(unread), drafted});
    }
  }
  if (is_plain) batches.clear();
  return batches;
}

}  // namespace reprise::scheduler
