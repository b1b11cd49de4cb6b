// Attention is given every cell up to the highest one in use, whoever owns it. So idle neighbours,
// and the holes that they leave, slow the running sequences. This weighs that against moving state.
// It prices kernels that read all those cells. Reprise's own skip others' cells 64 at a time, so
// with them it may move state that costs a decode almost nothing.
#include <algorithm>

#include "scheduler/cache/sequence_allocator.h"

namespace reprise::scheduler {

bool SequenceAllocator::tidy(const Demand& demand, const cache::Plan& plan, int steps) {
  if (!engine_.uses_cells()) return false;
  if (!demand.tokens.empty() && choose(plan) != plan.source)
    controller_.vacate(choose(plan), pins_of(plan));  // it has to go anyway, and may leave holes
  const double step = costs_.reply_step.value();
  const double prefill = (length(demand.tokens) - plan.resume) * costs_.prompt_token.value();
  steps += std::min(demand.reply_room, kTypicalReply) +
           (step > 0 ? static_cast<int>(prefill / step) : 0);
  const engine::Cells added = length(demand.tokens) - plan.shared + demand.promised;
  return offload_idle(plan, added, steps) && defragmenting_pays(plan, added, steps);
}

// Returns whether all but the source are gone.
bool SequenceAllocator::offload_idle(const cache::Plan& plan, engine::Cells added, int steps) {
  const engine::CellPool& cells = engine_.cells();
  Move move{.extent = std::max(cells.extent(), cells.used() + added)};
  std::vector<SequenceId> leaving;
  bool all_can = true;
  for (const SequenceId sequence : idle()) {
    const Position tokens = engine_.length(sequence);
    if (tokens == 0 || plan.source == sequence) continue;
    leaving.push_back(sequence);
    if (!can_offload(leaving, plan)) {
      leaving.pop_back();
      all_can = false;
      continue;
    }
    move.saved += tokens;
    move.copied += controller_.tree().unsaved(sequence) + (tokens / 2);  // it may come back
  }
  if (leaving.empty()) return all_can;
  move.saved = std::min(move.saved, move.extent - footprint(plan).used - added);
  if (!pays(move, steps)) return false;
  offload(leaving, plan);
  return all_can;
}

bool SequenceAllocator::defragmenting_pays(const cache::Plan& plan, engine::Cells added,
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
  return pays(move, steps) && can_offload(staying, plan);
}

// Whether the move costs less than it saves over `steps` decodes.
bool SequenceAllocator::pays(const Move& move, int steps) const {
  constexpr engine::Cells kPadding = 256;  // libllama rounds the extent up to this
  if (move.saved < kPadding) return false;
  const StateShape& shape = engine_.shape();
  const auto cell = static_cast<double>(shape.token_bytes + shape.checkpoint_token_bytes);
  // A cell costs a decode at least its share of the bytes that are read.
  const double share =
      cell * move.saved / (static_cast<double>(weight_bytes_) + (cell * move.extent));
  const double cost = (move.copied * cell * costs_.copied_byte.value()) +
                      (move.checkpoints * costs_.checkpoint.value());
  return steps * costs_.reply_step.value() * share >= cost;  // at first, moving measures it
}

}  // namespace reprise::scheduler
