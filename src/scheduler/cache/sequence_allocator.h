#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/cache/cache_controller.h"

namespace reprise::scheduler {

// The reply length that admission assumes. It leaves cells for this many tokens, and moves state to
// speed up decoding only if that pays off within this many.
inline constexpr Position kTypicalReply = 256;

// What a request needs from the engine's sequences and KV cells.
struct SequenceDemand {
  TokenView tokens;
  Owner owner;
  Tier farthest = Tier::kNone;  // the farthest tier that it may reuse state from
  Position reply_room = 0;      // the most tokens that it may still generate
  bool is_imported = false;     // all tokens but the last will come from a slot file
  bool only_holds = false;      // no client sent it, so leaving a cached path is not a fork
  engine::Cells promised = 0;   // cells that the running requests' prompts still need
};

class RequestState;
// What the request needs. `promised` is left at 0, for the caller to fill in.
SequenceDemand demand_of(const RequestState& request);

// Chooses the sequence that a request gets, and the idle sequences that must leave the engine to
// free cells for it. A sequence is busy from allocate() to release(). After that it is idle, and
// keeps its state until its place is needed, so that the next turn can continue it.
//
// The blocks of a plan are pinned in RAM while idle sequences leave. So a plan stays valid unless
// its own source sequence has to leave.
//
// The scheduler owns it, and only the engine's thread calls it.
class SequenceAllocator {
 public:
  SequenceAllocator(const engine::Engine& engine, CacheController& controller,
                    const CostModel& costs, Counts& counts);

  // Chooses where the request resumes. It changes nothing but the count of plans.
  cache::Plan plan(const SequenceDemand& demand) const;
  // Whether a sequence is free, and the prompt and a typical reply fit beside the busy sequences.
  // A request that would run alone always fits.
  bool has_room(const SequenceDemand& demand, const cache::Plan& plan) const;
  // Whether an idle prefill could run without pushing anything useful out of the engine or RAM. All
  // sequences must be idle.
  bool can_spare_for(const SequenceDemand& demand, const cache::Plan& plan) const;
  // The idle sequence that allocate() would take for this plan.
  SequenceId choose(const cache::Plan& plan) const;
  // The cells of the busy sequences, together with the prefix that the plan takes over.
  engine::Footprint footprint(const cache::Plan& plan) const;
  // Whether RAM has room for these sequences, beside what the plan loads.
  bool can_offload(const std::vector<SequenceId>& sequences, const cache::Plan& plan) const;
  // The sequence that has been idle longest comes first.
  std::vector<SequenceId> idle() const;

  // Makes a sequence busy, and restores into it as much as the engine and RAM have. If the plan
  // fetches from a store, the restore is left unfinished. `plan` is replaced if it stops being
  // valid, as after a failed copy.
  SequenceId allocate(const SequenceDemand& demand, cache::Plan& plan);
  void release(SequenceId sequence) { idle_since_[sequence] = ++releases_; }
  // Vacates the longest-idle sequence that has any tokens. Returns false if there is none.
  bool evict_idle(const CacheController::Pins& pins = {});
  // Moves these idle sequences to RAM. Nothing is lost if can_offload() was true for them.
  void offload(const std::vector<SequenceId>& sequences, const cache::Plan& plan);

 private:
  engine::Cells prefix_copy_cells(const cache::Plan& plan) const;
  engine::Cells cells_needed(const SequenceDemand& demand, const cache::Plan& plan,
                             bool copies_prefix) const;

  const engine::Engine& engine_;
  CacheController& controller_;
  const CostModel& costs_;
  Counts& counts_;
  // By sequence: the number of the release that made it idle. Empty while the sequence is busy.
  std::vector<std::optional<std::int64_t>> idle_since_;
  std::int64_t releases_ = 0;
};

}  // namespace reprise::scheduler
