#include "scheduler/cache/defragmenter.h"

#include <algorithm>

namespace reprise::scheduler {

Defragmenter::Advice Defragmenter::offload_idle(const SequenceDemand& demand,
                                                const cache::Plan& plan, int steps) {
  if (!engine_.uses_cells()) return Advice::kLeaveAsItIs;
  if (!demand.tokens.empty() && allocator_.choose(plan) != plan.source)
    controller_.vacate(allocator_.choose(plan),
                       pins_of(plan));  // it has to go anyway, and may leave holes
  const double step = costs_.reply_step.value();
  const double prefill = (length(demand.tokens) - plan.resume) * costs_.token_seconds.value();
  steps += std::min(demand.reply_room, kTypicalReply) +
           (step > 0 ? static_cast<int>(prefill / step) : 0);
  const engine::Cells added = length(demand.tokens) - plan.shared + demand.promised;
  if (!try_to_offload_all(plan, added, steps)) return Advice::kLeaveAsItIs;
  return repacking_pays(plan, added, steps) ? Advice::kRepack : Advice::kLeaveAsItIs;
}

// Returns whether all but the source are gone.
bool Defragmenter::try_to_offload_all(const cache::Plan& plan, engine::Cells added, int steps) {
  const engine::CellPool& cells = engine_.cells();
  Move move{.extent = std::max(cells.extent(), cells.used() + added)};
  std::vector<SequenceId> leaving;  // to RAM
  std::vector<SequenceId> stored;   // too large for RAM, but the disk has them
  bool all_can = true;
  for (const SequenceId sequence : allocator_.idle()) {
    const Position tokens = engine_.length(sequence);
    if (tokens == 0 || plan.source == sequence) continue;
    leaving.push_back(sequence);
    if (!allocator_.can_offload(leaving, plan)) {
      leaving.pop_back();
      if (!controller_.tree().is_on_disk(sequence)) {
        all_can = false;
        continue;
      }
      stored.push_back(sequence);
      move.fetched += tokens / 2;
    }
    move.saved += tokens;
    add_cost_of_saving(sequence, move);
    move.copied += tokens / 2;  // it may come back
  }
  if (leaving.empty() && stored.empty()) return all_can;
  move.saved = std::min(move.saved, move.extent - allocator_.footprint(plan).used - added);
  if (!pays(move, steps)) return false;
  for (const SequenceId sequence : stored) controller_.vacate(sequence, pins_of(plan));
  allocator_.offload(leaving, plan);
  return all_can;
}

bool Defragmenter::repacking_pays(const cache::Plan& plan, engine::Cells added, int steps) const {
  const engine::Footprint kept = allocator_.footprint(plan);
  const engine::Cells holes = kept.extent - kept.used;
  if (holes == 0) return false;
  Move move{.extent = std::max(kept.extent, kept.used + added),
            .saved = std::max(0, holes - added),
            .copied = kept.used};
  std::vector<SequenceId> staying;
  for (SequenceId sequence = 0; sequence < engine_.sequences(); ++sequence) {
    if (engine_.length(sequence) == 0) continue;
    staying.push_back(sequence);
    add_cost_of_saving(sequence, move);
    move.checkpoints += 2;
  }
  return pays(move, steps) && allocator_.can_offload(staying, plan);
}

void Defragmenter::add_cost_of_saving(SequenceId sequence, Move& move) const {
  move.copied += controller_.tree().unsaved_tokens(sequence);
  for (const auto& [node, to] : controller_.tree().radix().held_by(sequence)) {
    if (!node->in_ram && engine_.is_scattered(sequence, node->start, to)) ++move.scattered_spans;
  }
}

// Whether the move costs less than it saves over `steps` decodes.
bool Defragmenter::pays(const Move& move, int steps) const {
  constexpr engine::Cells kPadding = 256;  // libllama rounds the extent up to this
  if (move.saved < kPadding) return false;
  const StateShape& shape = engine_.shape();
  const auto cell = static_cast<double>(shape.token_bytes + shape.checkpoint_token_bytes);
  // A cell costs a decode at least its share of the bytes that are read. Kernels that skip it still
  // read its mask, and whatever lies in one tile with the sequence's own cells.
  constexpr double kSkippedShare = 1.0 / 16;
  const double share = (engine_.skips_foreign_cells() ? kSkippedShare : 1) * cell * move.saved /
                       (static_cast<double>(active_bytes_) + (cell * move.extent));
  // Until they are measured: an SSD's time for a byte, and CUDA's for a 27B model's span.
  const double disk_byte = costs_.disk_byte.value_or(1e-9);
  const double scattered_span = costs_.scattered_span.value_or(0.3);
  const double cost = (move.copied * cell * costs_.copied_byte.value()) +
                      (move.fetched * cell * disk_byte) + (move.scattered_spans * scattered_span) +
                      (move.checkpoints * costs_.checkpoint.value());
  return steps * costs_.reply_step.value() * share >= cost;  // at first, moving measures it
}

}  // namespace reprise::scheduler
