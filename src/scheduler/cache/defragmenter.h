#pragma once

#include "scheduler/cache/sequence_allocator.h"

namespace reprise::scheduler {

// Keeps the KV pool compact, where that saves more time than it costs.
//
// libllama gives attention every cell up to the highest one in use, whichever sequence owns it.
// That number is the pool's extent. So idle sequences slow the running ones, and so do the holes
// that sequences leave behind. There are two remedies. Idle sequences can be moved out of the
// engine. And the pool can be repacked: every sequence is saved, and restored into the empty pool.
//
// Admission owns it, and only the engine's thread calls it.
class Defragmenter {
 public:
  // `active_bytes` is the size of the weights that decoding one token uses.
  Defragmenter(const engine::Engine& engine, CacheController& controller,
               SequenceAllocator& allocator, const CostModel& costs, std::size_t active_bytes)
      : engine_(engine),
        controller_(controller),
        allocator_(allocator),
        costs_(costs),
        active_bytes_(active_bytes) {}

  enum class Advice : std::uint8_t { kLeaveAsItIs, kRepack };

  // Moves idle sequences out of the engine, if that pays over `steps` decode steps plus the life of
  // the request that is about to be admitted. Without such a request, `demand` has no tokens. Then
  // advises whether a repack would pay too. The caller carries that out, since it preempts
  // requests.
  Advice offload_idle(const SequenceDemand& demand, const cache::Plan& plan, int steps);

 private:
  // A move of state that is being considered.
  struct Move {
    engine::Cells extent = 0;  // the extent if nothing moves
    engine::Cells saved = 0;   // how much the move lowers the extent
    Position copied = 0;       // tokens of KV that the move copies out of or into the engine
    Position fetched = 0;      // tokens of KV that come back from the disk
    int scattered_spans = 0;   // spans that are slow to copy out, as their cells are not adjacent
    int checkpoints = 0;       // checkpoints that the move copies
  };

  bool try_to_offload_all(const cache::Plan& plan, engine::Cells added, int steps);
  bool repacking_pays(const cache::Plan& plan, engine::Cells added, int steps) const;
  void add_cost_of_saving(SequenceId sequence, Move& move) const;
  bool pays(const Move& move, int steps) const;

  const engine::Engine& engine_;
  CacheController& controller_;
  SequenceAllocator& allocator_;
  const CostModel& costs_;
  std::size_t active_bytes_;
};

}  // namespace reprise::scheduler
