#include "scheduler/cache/sequence_allocator.h"

#include <algorithm>
#include <tuple>

#include "scheduler/request/request_state.h"

namespace reprise::scheduler {

SequenceDemand demand_of(const RequestState& request) {
  return {.tokens = request.tokens(),
          .owner = request.owner(),
          .farthest = request.may_reuse() ? request.lookup.farthest : Tier::kNone,
          .reply_room = request.reply_room(),
          .is_imported = !request.imported.empty(),
          .only_holds = request.only_holds()};
}

SequenceAllocator::SequenceAllocator(const engine::Engine& engine, CacheController& controller,
                                     const CostModel& costs, Counts& counts)
    : engine_(engine),
      controller_(controller),
      costs_(costs),
      counts_(counts),
      idle_since_(engine.sequences(), 0) {}

cache::Plan SequenceAllocator::plan(const SequenceDemand& demand) const {
  if (demand.is_imported) return {.resume = length(demand.tokens) - 1, .tier = Tier::kDisk};
  if (demand.farthest == Tier::kNone) return {};
  ++counts_.plans;
  const cache::PlanOptions options{demand.farthest, costs_.token_seconds.confirmed_value(),
                                   costs_.disk_byte.confirmed_value(),
                                   costs_.bucket_byte.confirmed_value()};
  cache::Plan plan = controller_.tree().plan(demand.tokens, idle(), demand.owner.scope, options);
  plan.forks &= !demand.only_holds;
  return plan;
}

bool SequenceAllocator::has_room(const SequenceDemand& demand, const cache::Plan& plan) const {
  const std::size_t free_sequences = idle().size();
  if (free_sequences == 0) return false;
  if (free_sequences == idle_since_.size() || !engine_.uses_cells()) return true;
  const bool is_busy = plan.source && !idle_since_[*plan.source];  // an idle one can be rewound
  const engine::Cells needed = cells_needed(demand, plan, /*copies_prefix=*/is_busy) +
                               std::min(demand.reply_room, kTypicalReply);
  return footprint(plan).used + demand.promised + needed <= engine_.context();
}

bool SequenceAllocator::can_spare_for(const SequenceDemand& demand, const cache::Plan& plan) const {
  const SequenceId sequence = choose(plan);
  const Position leaving = engine_.length(sequence) - (plan.source == sequence ? plan.shared : 0);
  const engine::Cells added = cells_needed(demand, plan, /*copies_prefix=*/plan.source != sequence);
  if (engine_.uses_cells() && engine_.cells().free() + leaving < added) return false;
  const StateShape& shape = engine_.shape();
  const bool prefills = plan.resume + 1 < length(demand.tokens);
  // A request that interrupts the fetch leaves the sequence empty, so all its tokens are at risk.
  const Position at_risk = plan.fetches() ? engine_.length(sequence) : leaving;
  const std::size_t bytes = (shape.token_bytes * at_risk) +
                            (prefills ? shape.checkpoint_bytes_at(length(demand.tokens)) : 0);
  // If the idle prefill is the next turn of the sequence's own conversation, the tokens that it
  // cuts off would leave the engine at that turn anyway. So it may evict for them, as that turn
  // would, up to half of the RAM budget.
  const bool is_next_turn = plan.source == sequence && plan.known + 1 < length(demand.tokens);
  return bytes == 0 || (is_next_turn && bytes <= controller_.budget() / 2) ||
         controller_.tree().can_spare(bytes, controller_.budget());
}

// The loop ends, because it repeats only after a block has left the tree or a sequence has been
// emptied.
SequenceId SequenceAllocator::allocate(const SequenceDemand& demand, cache::Plan& plan) {
  for (;; plan = this->plan(demand)) {
    const SequenceId sequence = choose(plan);
    if (plan.source != sequence && engine_.cells().free() < prefix_copy_cells(plan) &&
        evict_idle(pins_of(plan)))
      continue;
    if (!plan.continues && !controller_.begin_restore(sequence, demand.tokens, demand.owner, plan))
      continue;
    idle_since_[sequence].reset();
    // Any copy of the prefix has been made by now.
    const engine::Cells needed =
        cells_needed(demand, plan, /*copies_prefix=*/false) + demand.promised;
    while (engine_.uses_cells() && engine_.cells().free() < needed && evict_idle(pins_of(plan))) {
    }
    if (plan.continues || controller_.load_from_ram(sequence, demand.tokens, plan)) return sequence;
    release(sequence);
  }
}

bool SequenceAllocator::evict_idle(const CacheController::Pins& pins) {
  for (const SequenceId sequence : idle()) {
    if (engine_.length(sequence) == 0) continue;
    controller_.vacate(sequence, pins);
    return true;
  }
  return false;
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
engine::Cells SequenceAllocator::prefix_copy_cells(const cache::Plan& plan) const {
  return engine_.shares_cells() ? 0 : plan.shared;
}

// The most cells that the request adds to the pool before its first token. A span is loaded whole
// and then cut, so a restore can briefly reach up to kSpanTokens past where it resumes.
engine::Cells SequenceAllocator::cells_needed(const SequenceDemand& demand, const cache::Plan& plan,
                                              bool copies_prefix) const {
  const Position restore_end = plan.resume + (plan.resume > plan.shared ? kSpanTokens : 0);
  const Position end = std::max(restore_end, length(demand.tokens));
  return end - plan.shared + (copies_prefix ? prefix_copy_cells(plan) : 0);
}

engine::Footprint SequenceAllocator::footprint(const cache::Plan& plan) const {
  std::vector<Position> kept(engine_.sequences());
  if (plan.source) kept[*plan.source] = plan.shared;
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    if (!idle_since_[sequence]) kept[sequence] = engine_.length(sequence);
  }
  return engine_.cells().footprint(kept);
}

// An eighth of the budget is left for other checkpoints.
bool SequenceAllocator::can_offload(const std::vector<SequenceId>& sequences,
                                    const cache::Plan& plan) const {
  const StateShape& shape = engine_.shape();
  const std::size_t incoming = (shape.token_bytes * (plan.loaded - plan.shared)) +
                               (plan.checkpoint ? shape.checkpoint_bytes_at(plan.resume) : 0);
  return controller_.tree().bytes_to_offload(sequences) + incoming <= controller_.budget() / 8 * 7;
}

void SequenceAllocator::offload(const std::vector<SequenceId>& sequences, const cache::Plan& plan) {
  CacheController::Pins pins = pins_of(plan);
  for (const SequenceId sequence : sequences) {
    if (!controller_.tree().block_at_end(sequence))
      controller_.checkpoint(sequence, cache::CheckpointReason::kReplyEnd, pins);
    if (const auto tip = controller_.tree().block_at_end(sequence)) pins.push_back(*tip);
    controller_.vacate(sequence, pins);
  }
}

// An idle source is taken if the plan continues it, or if there is no room to copy its prefix.
// Otherwise the order of preference is: the sequence that loses the fewest tokens, counting none if
// RAM can take them; then the source, because rewinding it strands no cells; then an empty one.
SequenceId SequenceAllocator::choose(const cache::Plan& plan) const {
  const bool has_no_room = engine_.cells().free() < prefix_copy_cells(plan);
  if (plan.source && idle_since_[*plan.source] && (plan.continues || has_no_room))
    return *plan.source;
  return std::ranges::min(idle(), {}, [&](SequenceId sequence) {
    const bool is_source = plan.source == sequence;
    const Position leaving = engine_.length(sequence) - (is_source ? plan.shared : 0);
    const Position lost = leaving == 0 || can_offload({sequence}, plan) ? 0 : leaving;
    return std::tuple{lost, !is_source, leaving > 0};
  });
}

}  // namespace reprise::scheduler
