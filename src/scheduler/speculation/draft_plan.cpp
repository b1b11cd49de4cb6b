#include "scheduler/speculation/draft_plan.h"

#include <algorithm>
#include <utility>

#include "engine/speculation/draft_ngram.h"

namespace reprise::scheduler {
namespace {

// One more token in a batch is almost free on a GPU, and far from it on a CPU.
constexpr double kLookedUpOnGpu = 0.1;
constexpr double kLookedUpOnCpu = 0.4;
constexpr double kPredictedToken = 0.2;

// The longest draft for which every reply has room in the batch and in the pool. Drafts alone thus
// never evict anything.
Position longest_draft(const engine::Engine& engine, Position replies) {
  Position room = engine.micro_batch();
  if (engine.uses_cells()) room = std::min(room, engine.cells().free());
  const Position longest = std::min(engine.drafting().longest(), (room / replies) - 1);
  const Position snapshots = engine.rollback().snapshots();
  return snapshots > 0 ? std::min(longest, snapshots) : longest;
}

// Reading accepted tokens again is a step for one reply, which all of them wait for.
DraftCosts costs_of(const engine::Engine& engine, Position replies) {
  const bool looks_up = engine.drafting().kind == engine::DraftKind::kNgram;
  const double looked_up = engine.is_offloaded() ? kLookedUpOnGpu : kLookedUpOnCpu;
  return {.token = looks_up ? looked_up : kPredictedToken,
          .rejection = engine.rollback().can_cut(1) ? 0.0 : replies};
}

// A long match is evidence of its own, and pays on any device unless the reply's drafts have been
// going wrong.
Position longest_if_sure(const DraftPace& pace, Position least, Position room, DraftCosts costs) {
  constexpr Position kPaceInGoodStanding = 3;
  costs.token = kLookedUpOnGpu;
  const Position paced = pace.choose(least, room, costs);
  return paced >= kPaceInGoodStanding ? room : paced;
}

Attempts draft_each(engine::Engine& engine, const std::vector<Running*>& replies) {
  const engine::DraftOptions& options = engine.drafting();
  const auto count = static_cast<Position>(replies.size());
  const Position longest = longest_draft(engine, count);
  const Position least = std::min(options.least_tokens, longest_draft(engine, 1));
  const bool looks_up = options.kind == engine::DraftKind::kNgram;
  const DraftCosts costs = costs_of(engine, count);
  std::vector<engine::Draft> drafts;
  for (const Running* running : replies) {
    RequestState& request = *running->request;
    const Position room = std::min(longest, request.draft_room());
    const Position most = request.pace.choose(least, room, costs);
    if (most == 0 && room > 0) request.pace.rest();
    drafts.push_back({.sequence = running->sequence, .text = request.tokens(), .most = most});
    if (!looks_up) continue;
    drafts.back().tokens = engine::look_up_ngram(request.tokens(), most,
                                                 longest_if_sure(request.pace, least, room, costs));
  }
  if (!looks_up) engine.propose(drafts);

  Attempts attempts;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    Tokens& tokens = drafts[i].tokens;
    if (length(tokens) < least) tokens.clear();
    // A model that ran for nothing counts as wrong, so that it too is asked less often.
    if (tokens.empty() && drafts[i].most > 0 && !looks_up) {
      replies[i]->request->pace.note(0, true);
    }
    const Position drafted = length(tokens);
    tokens.insert(tokens.begin(), drafts[i].text.back());
    attempts.push_back({replies[i], std::move(tokens), drafted});
  }
  return attempts;
}

// Padding is rejected like any wrong token, which is cheap only with snapshots. Without them, the
// drafts are cut to the shortest.
void level(Attempts& batch, const engine::Rollback& rollback) {
  const auto [shortest, longest] = std::ranges::minmax_element(batch, {}, &Attempt::drafted);
  const Position width = rollback.can_cut(longest->drafted) ? longest->drafted : shortest->drafted;
  for (Attempt& attempt : batch) {
    if (width == 0 && attempt.drafted > 0) attempt.running->request->pace.note(0, true);
    attempt.tokens.resize(1 + width, 0);
    attempt.drafted = std::min(attempt.drafted, width);
  }
}

// libllama would split the batch at the same places, so this costs no more than a plain step.
std::vector<Attempts> split_for_recurrent_state(Attempts attempts,
                                                const engine::Rollback& rollback) {
  std::vector<Attempts> batches;
  for (Attempt& attempt : attempts) {
    if (batches.empty() ||
        batches.back().back().running->sequence + 1 != attempt.running->sequence) {
      batches.emplace_back();
    }
    batches.back().push_back(std::move(attempt));
  }
  for (Attempts& batch : batches) level(batch, rollback);
  return batches;
}

}  // namespace

std::vector<Attempts> plan_drafts(engine::Engine& engine, const std::vector<Running*>& replies) {
  if (engine.drafting().longest() <= 0) return {};
  Attempts attempts = draft_each(engine, replies);
  if (std::ranges::max_element(attempts, {}, &Attempt::drafted)->drafted == 0) return {};
  if (!engine.rollback().is_recurrent()) return {std::move(attempts)};
  return split_for_recurrent_state(std::move(attempts), engine.rollback());
}

}  // namespace reprise::scheduler
