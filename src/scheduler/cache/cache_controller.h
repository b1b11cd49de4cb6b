#pragma once

#include "engine/engine.h"
#include "scheduler/cache/ram_tier.h"
#include "scheduler/cache/write_back.h"

namespace reprise::scheduler {

// Moves model state between the engine, RAM and the disk, as the cache's index (the "tree", a
// cache::PrefixCache) decides. It owns the tree, the RAM tier and the write-back to the disk, and
// keeps them consistent: each sequence holds exactly the tokens that the tree says.
//
// The scheduler owns it, and only the engine's thread calls it. Unless a function's comment says
// that it throws, a copy that fails is logged and counted, and costs only a cache miss: the block
// at fault is forgotten, and a sequence whose state is in doubt is emptied.
class CacheController {
 public:
  // Blocks that must stay in RAM while a call evicts others. The spans before them stay too.
  using Pins = std::vector<cache::BlockId>;

  // `store` is null if there is no disk cache.
  CacheController(engine::Engine& engine, CostModel& costs, Counts& counts, std::size_t ram_bytes,
                  storage::TieredStore* store);

  // Do not add or remove blocks in RAM through the tree. Only the controller copies and frees their
  // bytes.
  cache::PrefixCache& tree() { return tree_; }
  const cache::PrefixCache& tree() const { return tree_; }
  const RamTier& ram() const { return ram_; }
  // The bytes that the blocks in RAM may take.
  std::size_t budget() const { return budget_; }
  // How many copies have failed.
  std::size_t faults() const { return ram_.faults(); }
  // The distance between routine checkpoints, from the measured times of saving and of prefill.
  Position grid() const;
  PrefillTimer& prefill_timer() { return ram_.prefill_timer(); }
  storage::BufferPool& pool() { return ram_.pool(); }
  // The most bytes that a fetch from a store may have read but not yet loaded into the engine.
  std::size_t fetch_window() const;

  // Runs a batch, and records its tokens in the tree. If a sequence's part has a checkpoint inside
  // it, only the tokens before the checkpoint are recorded, and checkpoint_within() must follow. A
  // failed batch empties its sequences.
  engine::BatchResult run_batch(std::span<const engine::Run> runs);
  // Empties the sequence without saving anything. Call it when the state is lost or cannot be
  // trusted.
  void lose(SequenceId sequence);
  // Whether a checkpoint `tokens` after the previous one is worth the time to save it, plus
  // `more_seconds`. It always is until the speed of prefill has been measured.
  bool checkpoint_pays(SequenceId sequence, cache::CheckpointReason reason, Position tokens,
                       double more_seconds = 0) const;
  // Saves a checkpoint at the sequence's end, if RAM or the disk has room for it. For a model
  // without checkpoints, the end of a reply queues the sequence's spans for the disk instead.
  void checkpoint(SequenceId sequence, cache::CheckpointReason reason, const Pins& pins = {});
  // Saves the checkpoint that lies inside the sequence's part of the last batch, and then records
  // the batch's tokens `after` it. Returns false if a failure has emptied the sequence.
  bool checkpoint_within(SequenceId sequence, cache::CheckpointReason reason, TokenView after);
  // Empties the sequence. Its state first moves to RAM, as far as the eviction policy keeps it.
  void vacate(SequenceId sequence, const Pins& pins);

  // A restore has two steps, so that the caller can vacate other sequences in between to free
  // cells. begin_restore() takes the prefix that the plan's source sequence has, and
  // load_from_ram() loads what RAM has. If either returns false, the sequence is empty and the
  // block at fault is forgotten, so the caller must plan again.
  bool begin_restore(SequenceId sequence, TokenView prompt, const Owner& owner,
                     const cache::Plan& plan);
  bool load_from_ram(SequenceId sequence, TokenView prompt, const cache::Plan& plan);
  // Loads one entry that has been fetched from a store, once load_from_ram() has succeeded. The
  // last entry finishes the restore. If it throws, the sequence is empty.
  void load_fetched(SequenceId sequence, TokenView prompt, Position resume,
                    const storage::Prefetch::Result& fetched);

  // These two return state for a slot file. The tree does not record the copies, and a failed copy
  // throws. copy_checkpoints() returns the checkpoints in RAM on the sequence's path and one at its
  // end, by position. The caller must fill in each Block::path.
  storage::Buffer copy_span(SequenceId sequence, Position from, Position to) {
    return ram_.copy_span(sequence, from, to);
  }
  std::map<Position, storage::Block> copy_checkpoints(SequenceId sequence);
  // These two do what the tree's functions of the same names do, and free the bytes. They first
  // empty those of the `idle` sequences that hold any of the state to remove.
  void erase(TokenView tokens, Scope scope, Position keep, std::span<const SequenceId> idle);
  void clear(std::span<const SequenceId> idle);

  // Copies one finished span of the sequence into free RAM, so that vacating the sequence later is
  // quicker. Call it when the engine is idle. Returns whether it copied one.
  bool copy_finished_span(SequenceId sequence);
  // Queues the disk writes that are due, and returns whether there were any. If `replies_run`, a
  // span that is scattered over a GPU's cells is put off, since copying it would stall the replies.
  bool write_due_blocks(bool replies_run);
  // How long until write_due_blocks() has more to do. Empty if no write is planned.
  std::optional<double> seconds_to_next_write() const;
  // Queues all state that is worth keeping for the disk, and blocks while the disk's queue is full.
  // Call it only when the server stops.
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

// The pins that keep in RAM everything that the plan loads from there.
CacheController::Pins pins_of(const cache::Plan& plan);

}  // namespace reprise::scheduler
