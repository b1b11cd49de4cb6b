#include "scheduler/cache/sequence_allocator.h"

#include <algorithm>
#include <tuple>

#include "scheduler/cache/fetch_plan.h"

namespace reprise::scheduler {
namespace {

constexpr Position kTypicalReply = 256;  // tokens: the margin at admission, and packing's horizon

}  // namespace

SequenceAllocator::SequenceAllocator(const engine::Engine& engine, CacheController& controller,
                                     const CostModel& costs, std::size_t weight_bytes)
    : engine_(engine),
      controller_(controller),
      costs_(costs),
      weight_bytes_(weight_bytes),
      idle_since_(engine.sequences(), 0) {}

cache::Plan SequenceAllocator::plan(const Demand& demand) const {
  const Position last = length(demand.tokens) - 1;
  if (demand.is_imported) return {.resume = last, .fetches = true};
  if (!demand.may_reuse || demand.tokens.empty()) return {};
  cache::Plan plan = controller_.tree().plan(demand.tokens, idle(), 0, demand.scope);
  const Position stored = resumable(*demand.chain, engine_.shape(), last, engine_.context());
  if (stored > plan.resume) {
    const cache::Plan further =
        controller_.tree().plan(demand.tokens, idle(), stored, demand.scope);
    const auto entries = entries_to_fetch(*demand.chain, engine_.shape(), further);
    if (beats_reading(entries, further.resume - plan.resume, costs_)) plan = further;
  }
  if (engine_.shape().has_spans()) fit_first_spans(plan, *demand.chain, engine_.context());
  if (demand.chain->covered() > plan.known) {
    plan.known = demand.chain->covered();
    plan.forks = plan.known < demand.chain->spans.back().to && plan.known <= last;
  }
  plan.forks &= !demand.only_holds;
  return plan;
}

bool SequenceAllocator::has_room(const Demand& demand, const cache::Plan& plan) const {
  const std::size_t free_sequences = idle().size();
  if (free_sequences == 0) return false;
  if (free_sequences == idle_since_.size() || !engine_.uses_cells()) return true;
  const bool is_busy = plan.source && !idle_since_[*plan.source];  // an idle one can be rewound
  const Position needed = length(demand.tokens) - plan.shared + (is_busy ? copied(plan) : 0) +
                          (plan.resume > plan.shared ? kSpanTokens : 0) +
                          std::min(demand.reply_room, kTypicalReply);
  return footprint(plan).used + demand.promised + needed <= engine_.context();
}

bool SequenceAllocator::can_spare_for(const Demand& demand) const {
  const cache::Plan next = plan(demand);
  const SequenceId sequence = choose(next);
  const Position leaving = engine_.length(sequence) - (next.source == sequence ? next.shared : 0);
  const Position added = length(demand.tokens) - next.shared +
                         (next.source != sequence ? copied(next) : 0) +
                         (next.resume > next.shared ? kSpanTokens : 0);
  if (engine_.uses_cells() && engine_.cells().free() + leaving < added) return false;
  const StateShape& shape = engine_.shape();
  const bool reads = next.resume + 1 < length(demand.tokens);
  // A fetch that a request cuts short leaves its sequence empty.
  const Position at_risk = next.fetches ? engine_.length(sequence) : leaving;
  const std::size_t bytes = (shape.token_bytes * at_risk) +
                            (reads ? shape.checkpoint_bytes_at(length(demand.tokens)) : 0);
  // A conversation's own tail would leave at its next turn anyway, and is then weighed like this.
  const bool is_next_turn = next.source == sequence && next.known + 1 < length(demand.tokens);
  return bytes == 0 || (is_next_turn && bytes <= controller_.budget() / 2) ||
         controller_.tree().can_spare(bytes, controller_.budget());
}

bool SequenceAllocator::tidy(const Demand& demand, int steps) {
  if (!engine_.uses_cells()) return false;
  cache::Plan next = plan(demand);
  if (!demand.tokens.empty() && choose(next) != next.source) {
    controller_.vacate(choose(next), pins_of(next));  // it has to go anyway, and may leave holes
    next = plan(demand);
  }
  steps += expected_steps(demand, next);
  const engine::Cells added = length(demand.tokens) - next.shared + demand.promised;
  return send_idle_away(next, added, steps) && repacking_pays(next, added, steps);
}

// Returns whether all but the source are gone.
bool SequenceAllocator::send_idle_away(const cache::Plan& plan, engine::Cells added, int steps) {
  const engine::CellPool& cells = engine_.cells();
  Move move{.extent = std::max(cells.extent(), cells.used() + added)};
  std::vector<SequenceId> leaving;
  bool all_can = true;
  for (const SequenceId sequence : idle()) {
    const Position tokens = engine_.length(sequence);
    if (tokens == 0 || plan.source == sequence) continue;
    leaving.push_back(sequence);
    if (!can_park(leaving, plan)) {
      leaving.pop_back();
      all_can = false;
      continue;
    }
    move.saved += tokens;
    move.copied += controller_.tree().unsaved(sequence) + (tokens / 2);  // it may come back
  }
  if (leaving.empty()) return all_can;
  move.saved = std::min(move.saved, move.extent - footprint(plan).used - added);
  if (!pays(move, steps, engine_.shape(), weight_bytes_, costs_)) return false;
  park(leaving, plan);
  return all_can;
}

bool SequenceAllocator::repacking_pays(const cache::Plan& plan, engine::Cells added,
                                       int steps) const {
  const engine::Footprint kept = footprint(plan);
  const engine::Cells holes = kept.extent - kept.used;
  if (holes == 0) return false;
  Move move{.extent = std::max(kept.extent, kept.used + added),
            .saved = std::max(0, holes - added),
            .copied = kept.used};
  std::vector<SequenceId> staying;
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    if (engine_.length(sequence) == 0) continue;
    staying.push_back(sequence);
    move.copied += controller_.tree().unsaved(sequence);
    move.checkpoints += 2;
  }
  return pays(move, steps, engine_.shape(), weight_bytes_, costs_) && can_park(staying, plan);
}

std::pair<SequenceId, cache::Plan> SequenceAllocator::seat(const Demand& demand) {
  while (true) {  // each round takes a piece out of the tree, or a sequence out of the pool
    const cache::Plan next = plan(demand);
    const SequenceId sequence = choose(next);
    if (next.source != sequence && engine_.cells().free() < copied(next) &&
        evict_idle(pins_of(next))) {
      continue;
    }
    if (!next.continues && !controller_.begin_restore(sequence, demand.tokens, demand.scope, next))
      continue;
    idle_since_[sequence].reset();
    const Position overhang = next.resume > next.shared ? kSpanTokens : 0;  // a span loads whole
    const engine::Cells needed =
        std::max(next.resume + overhang, length(demand.tokens)) - next.shared + demand.promised;
    while (engine_.uses_cells() && engine_.cells().free() < needed && evict_idle(pins_of(next))) {
    }
    if (next.continues || controller_.load_from_ram(sequence, demand.tokens, next))
      return {sequence, next};
    stand(sequence);
  }
}

void SequenceAllocator::stand(SequenceId sequence) {
  idle_since_[sequence] = ++turns_;
}

bool SequenceAllocator::evict_idle(const CacheController::Pins& pins) {
  for (const SequenceId sequence : idle()) {
    if (engine_.length(sequence) == 0) continue;
    controller_.vacate(sequence, pins);
    return true;
  }
  return false;
}

void SequenceAllocator::vacate_all(const Demand& demand) {
  park(idle(), plan(demand));
}

bool SequenceAllocator::work_ahead() {
  return std::ranges::any_of(idle(),
                             [this](SequenceId one) { return controller_.store_ahead(one); });
}

std::vector<SequenceId> SequenceAllocator::idle() const {
  std::vector<SequenceId> sequences;
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    if (idle_since_[sequence]) sequences.push_back(sequence);
  }
  std::ranges::stable_sort(sequences, {}, [this](SequenceId one) { return idle_since_[one]; });
  return sequences;
}

// The cells that the plan's prefix takes in another sequence than its source.
engine::Cells SequenceAllocator::copied(const cache::Plan& plan) const {
  return engine_.shares_cells() ? 0 : plan.shared;
}

// Of the busy sequences and the prefix that the plan takes over.
engine::Footprint SequenceAllocator::footprint(const cache::Plan& plan) const {
  std::vector<Position> kept(engine_.sequences());
  if (plan.source) kept[*plan.source] = plan.shared;
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    if (!idle_since_[sequence]) kept[sequence] = engine_.length(sequence);
  }
  return engine_.cells().footprint(kept);
}

// Whether RAM can hold them and what the plan loads, with an eighth left for other checkpoints.
bool SequenceAllocator::can_park(const std::vector<SequenceId>& sequences,
                                 const cache::Plan& plan) const {
  const StateShape& shape = engine_.shape();
  const std::size_t incoming = (shape.token_bytes * (plan.loaded - plan.shared)) +
                               (plan.checkpoint ? shape.checkpoint_bytes_at(plan.resume) : 0);
  return controller_.tree().bytes_to_park(sequences) + incoming <= controller_.budget() / 8 * 7;
}

void SequenceAllocator::park(const std::vector<SequenceId>& sequences, const cache::Plan& plan) {
  CacheController::Pins pins = pins_of(plan);
  for (const SequenceId sequence : sequences) {
    if (!controller_.tree().tip(sequence))
      controller_.checkpoint(sequence, cache::Mark::kReplyEnd, pins);
    if (const auto tip = controller_.tree().tip(sequence)) pins.push_back(*tip);
    controller_.vacate(sequence, pins);
  }
}

// First of all one whose state is not lost. Then the source, as rewinding it strands no cells; then
// an empty one.
SequenceId SequenceAllocator::choose(const cache::Plan& plan) const {
  const bool has_no_room = engine_.cells().free() < copied(plan);
  if (plan.source && idle_since_[*plan.source] && (plan.continues || has_no_room))
    return *plan.source;
  return std::ranges::min(idle(), {}, [&](SequenceId sequence) {
    const bool is_source = plan.source == sequence;
    const Position leaving = engine_.length(sequence) - (is_source ? plan.shared : 0);
    const Position lost = leaving == 0 || can_park({sequence}, plan) ? 0 : leaving;
    return std::tuple{lost, !is_source, leaving > 0};
  });
}

int SequenceAllocator::expected_steps(const Demand& demand, const cache::Plan& plan) const {
  const double step = costs_.reply_step.value();
  const double prefill = (length(demand.tokens) - plan.resume) * costs_.prompt_token.value();
  return std::min(demand.reply_room, kTypicalReply) +
         (step > 0 ? static_cast<int>(prefill / step) : 0);
}

}  // namespace reprise::scheduler
