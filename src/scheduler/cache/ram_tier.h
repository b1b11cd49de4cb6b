#pragma once

#include <exception>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cache/index/prefix_cache.h"
#include "engine/engine.h"
#include "scheduler/prefill_timer.h"
#include "scheduler/status.h"
#include "storage/buffer_pool.h"

namespace reprise::scheduler {

// Spans that a sequence is giving up. The tree already counts them as in RAM, but their bytes are
// still only in the sequence.
struct DepartingSpans {
  SequenceId sequence = 0;
  std::vector<cache::Span> spans;
};

// Holds the bytes of the blocks that the tree counts as in RAM, and copies blocks out of the
// engine. It decides nothing and never evicts, so it is safe to call in the middle of an eviction.
//
// CacheController owns it and shares it with WriteBack. Only the engine's thread calls it.
class RamTier {
 public:
  // `has_store` makes the pool keep more buffers ready, for blocks that travel to and from a store.
  RamTier(engine::Engine& engine, cache::PrefixCache& tree, CostModel& costs, Counts& counts,
          std::size_t pool_bytes, bool has_store);

  bool contains(cache::BlockId block) const { return buffers_.contains(block); }
  // Throws if the block has no bytes here.
  const storage::Buffer& at(cache::BlockId block) const { return buffers_.at(block); }
  void put(cache::BlockId block, storage::Buffer bytes) { buffers_[block] = std::move(bytes); }
  void erase(cache::BlockId block) { buffers_.erase(block); }

  // Runs `copy`, which moves state into or out of the engine. If that throws, the fault is logged
  // and counted, `block` is taken out of RAM and the tree, and the result is false.
  template <typename Copy>
  bool try_copy(std::optional<cache::BlockId> block, Copy copy) {
    try {
      prefill_timer_.wait();
      copy();
      return true;
    } catch (const std::exception& error) {
      note_fault(block, error);
      return false;
    }
  }

  // These two return a copy that RAM does not keep, and throw if the engine does. The span is empty
  // for a model without KV, whose spans are only their tokens.
  storage::Buffer copy_span(SequenceId sequence, Position from, Position to);
  storage::Buffer copy_checkpoint(SequenceId sequence, std::size_t bytes);
  // Copies a span out of the sequence, and keeps the bytes if the tree counts the span as in RAM.
  // Returns nothing after a fault.
  std::optional<storage::Buffer> save_span(SequenceId sequence, const cache::Span& span);
  // Returns the bytes of the segment's span, which it first copies from a sequence if RAM lacks
  // them. That may cut the span where the sequence ends, and may put RAM over its budget until the
  // next trim. Returns nothing if no sequence has enough of the span.
  std::optional<storage::Buffer> get_or_save_span(cache::Segment segment,
                                                  const DepartingSpans& departing);
  // Whether get_or_save_span() would be slow, because the span is scattered over a GPU's cells.
  bool is_slow_to_save(const cache::Node& node) const;

  // The size of all blocks here. It walks them, so it is meant for tests.
  std::size_t bytes() const;
  // How many copies have failed.
  std::size_t faults() const { return faults_; }
  PrefillTimer& prefill_timer() { return prefill_timer_; }
  storage::BufferPool& pool() { return pool_; }

 private:
  void note_fault(std::optional<cache::BlockId> block, const std::exception& error);
  std::pair<Position, SequenceId> longest_holder(const cache::Node& node) const;

  engine::Engine& engine_;
  cache::PrefixCache& tree_;
  CostModel& costs_;
  Counts& counts_;
  PrefillTimer prefill_timer_{engine_, costs_};
  storage::BufferPool pool_;
  std::unordered_map<cache::BlockId, storage::Buffer> buffers_;
  std::size_t faults_ = 0;
};

}  // namespace reprise::scheduler
