#pragma once

#include "engine/engine.h"
#include "scheduler/cache/ram_tier.h"
#include "scheduler/cache/write_back.h"

namespace reprise::scheduler {

// Moves state between the tiers as the tree decides, and keeps them in step with it: a sequence
// holds exactly the tokens that the tree says. A copy that fails is a logged miss.
class CacheController {
 public:
  using Pins = std::vector<cache::BlockId>;

  // `store` may be null.
  CacheController(engine::Engine& engine, CostModel& costs, Counts& counts, std::size_t ram_bytes,
                  storage::TieredStore* store);

  // What changes the blocks in RAM must go through the controller.
  cache::PrefixCache& tree() { return tree_; }
  const cache::PrefixCache& tree() const { return tree_; }
  const RamTier& ram() const { return ram_; }
  std::size_t budget() const { return budget_; }
  // Copies that have failed.
  std::size_t faults() const { return ram_.faults(); }
  Position grid() const;
  PrefillTimer& prefill_timer() { return ram_.prefill_timer(); }
  storage::BufferPool& pool() { return ram_.pool(); }
  // How many bytes the one restore from a store may read ahead of the engine.
  std::size_t fetch_window() const;

  // Decodes, and records what the sequences hold afterwards. Of a run with a checkpoint inside it
  // records only what lies below that, until checkpoint_within().
  engine::BatchResult run_batch(std::span<const engine::Run> runs);
  // The sequence has lost all that it held.
  void lose(SequenceId sequence);
  // Whether a checkpoint that lies `tokens` after the last one is worth the time to save it, and
  // `more_seconds` besides.
  bool checkpoint_pays(SequenceId sequence, cache::CheckpointReason reason, Position tokens,
                       double more_seconds = 0) const;
  // Makes the sequence's end resumable, if the budgets allow.
  void checkpoint(SequenceId sequence, cache::CheckpointReason reason, const Pins& pins = {});
  // Saves that checkpoint, and records the run's tokens `above` it. Returns false if a failure has
  // emptied the sequence.
  bool checkpoint_within(SequenceId sequence, cache::CheckpointReason reason, TokenView after);
  // Empties the sequence, after saving as much of it as deserves the room.
  void vacate(SequenceId sequence, const Pins& pins);

  // A restore in two steps, between which other sequences may be vacated to free cells. The first
  // takes what the plan's source has, the second loads the rest. After false the sequence is empty
  // and the block at fault is forgotten: plan again.
  bool begin_restore(SequenceId sequence, TokenView prompt, const Owner& owner,
                     const cache::Plan& plan);
  bool load_from_ram(SequenceId sequence, TokenView prompt, const cache::Plan& plan);
  // Goes on with a plan that fetches, and finishes the restore with the last entry. If it throws,
  // the sequence is empty.
  void load_fetched(SequenceId sequence, TokenView prompt, Position resume,
                    const storage::Prefetch::Result& fetched);

  // Copies for a file, of which the tree does not learn. The checkpoints have no path.
  storage::Buffer copy_span(SequenceId sequence, Position from, Position to) {
    return ram_.copy_span(sequence, from, to);
  }
  std::map<Position, storage::Block> copy_checkpoints(SequenceId sequence);
  // As the tree's, with these idle sequences.
  void erase(TokenView tokens, Scope scope, Position keep, std::span<const SequenceId> idle);
  void clear(std::span<const SequenceId> idle);

  // Idle work: copies one of the sequence's spans into free RAM, so that it can leave sooner.
  bool copy_finished_span(SequenceId sequence);
  // As WriteBack's step(), seconds_to_next() and finish(). While replies run, a span that is
  // scattered over a GPU's cells waits, since copying it would stall them.
  bool write_due_blocks(bool replies_run);
  std::optional<double> seconds_to_next_write() const;
  void write_all();

 private:
  void release(SequenceId sequence, Position keep, const Pins& pins);
  void add_checkpoint(SequenceId sequence, cache::CheckpointReason reason, std::size_t bytes,
                      Pins pins, const std::function<storage::Buffer()>& copy);
  void trim(const Pins& pins, const DepartingSpans& departing = {});
  void load_span(SequenceId sequence, TokenView prompt, ByteView bytes, const cache::Span& span,
                 Position to);

  engine::Engine& engine_;
  CostModel& costs_;
  std::size_t budget_;
  cache::PrefixCache tree_;
  RamTier ram_;
  std::optional<WriteBack> write_back_;
};

CacheController::Pins pins_of(const cache::Plan& plan);

}  // namespace reprise::scheduler
