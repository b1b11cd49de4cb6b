#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "cache/index/prefix_cache.h"
#include "engine/engine.h"
#include "scheduler/cache/write_back.h"
#include "scheduler/cost_model.h"
#include "storage/buffer_pool.h"
#include "storage/prefetch.h"

namespace reprise::scheduler {

// Moves state between the engine and RAM as the tree decides, and keeps the three in step: a
// sequence holds exactly the tokens that the tree says. A copy that fails is a logged miss.
class CacheController {
 public:
  using Pins = std::vector<BlockId>;

  // `disk` may be null.
  CacheController(engine::Engine& engine, CostModel& costs, std::size_t ram_bytes,
                  storage::Disk* disk);

  const cache::PrefixCache& tree() const { return tree_; }
  std::size_t budget() const { return budget_; }
  // Copies that have failed.
  std::size_t faults() const { return faults_; }
  Position grid() const;
  storage::BufferPool& pool() { return pool_; }
  // Null without a disk.
  WriteBack* write_back() { return write_back_ ? &*write_back_ : nullptr; }

  void visit(TokenView prompt, const cache::Marks& marks, Scope scope) {
    tree_.visit(prompt, marks, scope);
  }
  // Decodes, and records what the sequences hold afterwards.
  engine::Decoded decode(std::span<const engine::Run> runs);
  // Records that a sequence also holds these tokens now, or that it has lost all that it held.
  void record(const engine::Run& run);
  void lose(SequenceId sequence);
  // Makes the sequence's end resumable, if the budget allows.
  void checkpoint(SequenceId sequence, cache::Mark mark, const Pins& pins = {});
  // Empties the sequence, after saving as much of it as deserves the room.
  void vacate(SequenceId sequence, const Pins& pins);

  // A restore in two steps, between which other sequences may be vacated to free cells. The first
  // takes what the plan's source has, the second loads the rest. After false the sequence is empty
  // and the piece at fault is forgotten: plan again.
  bool begin_restore(SequenceId sequence, TokenView prompt, Scope scope, const cache::Plan& plan);
  bool load_from_ram(SequenceId sequence, TokenView prompt, const cache::Plan& plan);
  // Goes on with a plan that fetches, and finishes the restore with the last entry. If it throws,
  // vacate the sequence.
  void load_fetched(SequenceId sequence, TokenView prompt, Position resume,
                    const storage::Prefetch::Result& fetched, bool is_last);

  // Copies for a slot file, of which the tree does not learn. The checkpoints have no path.
  storage::Buffer copy_span(SequenceId sequence, Position from, Position to);
  std::map<Position, storage::Piece> copy_checkpoints(SequenceId sequence);
  // Forgets a conversation in every home, as far as no other shares it.
  void erase(TokenView tokens, Scope scope, std::span<const SequenceId> idle);

  // Idle work: copies one of the sequence's spans into free RAM, so that it can leave sooner.
  bool store_ahead(SequenceId sequence);

 private:
  void release(SequenceId sequence, Position keep, const Pins& pins);
  bool admit_checkpoint(BlockId id, Pins pins);
  storage::Buffer copy_checkpoint(SequenceId sequence, std::size_t bytes);
  void trim(const Pins& pins);
  void save_span(SequenceId sequence, const cache::Span& span);
  template <typename Copy>
  bool attempt(std::optional<BlockId> piece, Copy copy);

  engine::Engine& engine_;
  CostModel& costs_;
  std::size_t budget_;
  std::size_t faults_ = 0;
  cache::PrefixCache tree_;
  storage::BufferPool pool_;
  std::unordered_map<BlockId, storage::Buffer> ram_;
  std::optional<WriteBack> write_back_;
};

CacheController::Pins pins_of(const cache::Plan& plan);

}  // namespace reprise::scheduler
