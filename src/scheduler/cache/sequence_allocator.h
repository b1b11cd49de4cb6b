#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/cache/cache_controller.h"

namespace reprise::scheduler {

// What a request is about to ask of the pool.
struct SequenceDemand {
  TokenView tokens;
  Owner owner;
  Tier farthest = Tier::kNone;  // that it may reuse state from
  Position reply_room = 0;
  bool is_imported = false;    // all but its last token will come from a slot file
  bool only_holds = false;     // no client has left a path, wherever its tokens end
  engine::Cells promised = 0;  // cells that the running requests' prompts still need
};

// Which sequence a request gets, and which idle ones leave to give it cells or speed. A sequence is
// busy from allocate() to release(); after that it is idle, and keeps its state until it has to go.
//
// A plan is pinned while idle sequences leave, so it holds until its own source has to.
class SequenceAllocator {
 public:
  // Decoding one token reads `active_bytes` of weights.
  SequenceAllocator(const engine::Engine& engine, CacheController& controller,
                    const CostModel& costs, Counts& counts, std::size_t active_bytes);

  cache::Plan plan(const SequenceDemand& demand) const;
  // Whether a sequence is free, and the prompt, one span and a reply margin fit beside the busy
  // ones. Alone, every request fits.
  bool has_room(const SequenceDemand& demand, const cache::Plan& plan) const;
  // Whether admitting it, with all others idle, would push nothing useful out of the engine or RAM.
  bool can_spare_for(const SequenceDemand& demand, const cache::Plan& plan) const;

  // Restores as much of the demand as memory has, into a sequence that is then busy. If the plan
  // fetches, the restore is left unfinished. It plans again if it must.
  SequenceId allocate(const SequenceDemand& demand, cache::Plan& plan);
  void release(SequenceId sequence) { idle_since_[sequence] = ++turns_; }

  // Vacates the longest-idle sequence that has any cells. False if there is none.
  bool evict_idle(const CacheController::Pins& pins = {});
  // Vacates idle sequences, and loses nothing if tidy() advised it.
  void offload(const std::vector<SequenceId>& sequences, const cache::Plan& plan);
  std::vector<SequenceId> idle() const;  // longest idle first

  // kv_defrag.cpp
  // Offloads idle sequences where that pays over the demand's life, or without one over `steps`
  // decodes. Returns whether it would also pay to preempt the busy ones and load everything again.
  bool tidy(const SequenceDemand& demand, const cache::Plan& plan, int steps = 0);

 private:
  static constexpr Position kTypicalReply = 256;  // the margin at admission, and tidy()'s horizon

  struct Move {
    engine::Cells extent = 0;  // cells that attention reads if nothing moves
    engine::Cells saved = 0;   // how many fewer after the move
    Position copied = 0;       // tokens of KV that the move copies out or in
    Position fetched = 0;      // tokens of KV that come back from the disk
    int scattered_spans = 0;   // among those that it copies out
    int checkpoints = 0;       // checkpoints that it copies
  };

  engine::Cells copied(const cache::Plan& plan) const;
  engine::Footprint footprint(const cache::Plan& plan) const;
  bool can_offload(const std::vector<SequenceId>& sequences, const cache::Plan& plan) const;
  SequenceId choose(const cache::Plan& plan) const;
  bool offload_idle(const cache::Plan& plan, engine::Cells added, int steps);
  bool defragmenting_pays(const cache::Plan& plan, engine::Cells added, int steps) const;
  void add_saving(SequenceId sequence, Move& move) const;
  bool pays(const Move& move, int steps) const;

  const engine::Engine& engine_;
  CacheController& controller_;
  const CostModel& costs_;
  Counts& counts_;
  std::size_t active_bytes_;
  std::vector<std::optional<std::int64_t>> idle_since_;  // empty while busy
  std::int64_t turns_ = 0;
};

}  // namespace reprise::scheduler
