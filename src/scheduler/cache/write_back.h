#pragma once

#include <deque>
#include <list>

#include "cache/index/prefix_cache.h"
#include "scheduler/cache/ram_tier.h"
#include "scheduler/status.h"
#include "storage/tiered_store.h"

namespace reprise::scheduler {

// The RAM that blocks on their way to and from a store may use on top of the cache's budget.
inline constexpr std::size_t kTransitAllowance = 24 * kMiB;
// A block is queued for the disk only while the queue holds at most this many bytes. For the end of
// a reply, the limit is one checkpoint higher.
std::size_t write_queue_limit(const StateShape& shape);
// Whether writes are complete, thinned out or stopped, with this share of the daily budget left.
WriteMode write_mode_for(double share_of_writes_left);

// Decides which blocks of the cache are written to the disk, and when.
//
// A span is written once it has stopped growing. A checkpoint can be as large as the KV of
// thousands of tokens, so a busy conversation writes one only after it has added that much KV (see
// cache::disk_step). The checkpoint at the end of a reply, the conversation's tip, waits in RAM. It
// is written after kQuietSeconds without a next turn, when RAM evicts it, or when the server stops.
//
// CacheController owns it, and only the engine's thread calls it. The store writes on another
// thread, so only write_all() and wait_for_room() block. A write that fails costs a later miss: the
// tree records the refusal, and the block is not offered again until a look-up or write_all().
class WriteBack {
 public:
  static constexpr double kQuietSeconds = 30;

  WriteBack(cache::PrefixCache& tree, const StateShape& shape, RamTier& ram,
            storage::TieredStore& store, const Clock& clock, Counts& counts);

  // Whether the disk wants a checkpoint at the path's end, so that it is worth copying even if RAM
  // has no room for it.
  bool would_keep(const cache::Path& path, cache::CheckpointReason reason) const;
  // Reports that the block at a sequence's end has been given this reason. The block is then
  // written now, planned for later, or left alone.
  void note_checkpoint(cache::BlockId tip, cache::CheckpointReason reason);
  // Writes the evicted state that is worth keeping. Call it before the buffers are freed. State for
  // which the disk's queue has no room is dropped and counted.
  void write_evicted(cache::Evictions evictions, const DepartingSpans& departing);

  // Takes in the results of finished writes, and queues the writes that are due. Returns whether it
  // queued any. `replies_run` says that requests are decoding, so slow copies must wait.
  bool step(bool replies_run);
  // How long until step() has more to do, unless a write finishes sooner. Empty if none is planned.
  std::optional<double> seconds_to_next() const;
  // Queues everything that is worth keeping, the most valuable first. Call it when the server
  // stops. It waits for room in the disk's queue, and gives up when the time for a stop is over.
  void write_all();
  // Waits for room in the disk's queue. Call it only after write_all(), which starts the time
  // limit. Returns false once that time is over.
  bool wait_for_room();

 private:
  struct DueWrite {
    cache::BlockId block{};
    double time = 0;      // when it is due, on `clock_`
    bool is_tip = false;  // the end of a reply, which is not written if a next turn outdates it
  };
  struct SentWrite {
    std::future<bool> is_kept;
    cache::StoredBlock block;
  };

  bool is_due(const cache::Path& path, cache::CheckpointReason reason) const;
  bool is_far_from_written(const cache::Path& path) const;
  bool should_postpone(const cache::Node& node) const;
  bool write(const DueWrite& due);
  bool write(cache::Segment place, const cache::Checkpoint& checkpoint,
             const DepartingSpans& departing = {});
  bool write_span(cache::Segment segment, std::int64_t age, const DepartingSpans& departing = {});
  void send(cache::Segment place, storage::Block block);
  void take_results();

  cache::PrefixCache& tree_;
  StateShape shape_;
  RamTier& ram_;
  storage::TieredStore& store_;
  const Clock& clock_;
  Counts& counts_;
  std::list<DueWrite> due_;     // planned, and not yet queued
  std::deque<SentWrite> sent_;  // queued in the store, the oldest first
  bool replies_run_ = false;
  Stopwatch since_stop_;                   // since write_all() began
  WriteMode last_mode_ = WriteMode::kAll;  // the last mode seen; only a worse one is logged
};

}  // namespace reprise::scheduler
