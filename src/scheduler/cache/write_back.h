#pragma once

#include <deque>
#include <list>

#include "cache/index/prefix_cache.h"
#include "scheduler/cache/ram_tier.h"
#include "scheduler/status.h"
#include "storage/tiered_store.h"

namespace reprise::scheduler {

inline constexpr std::size_t kTransitAllowance = 24 * kMiB;
// Another block goes to the disk only while its queue is down to this. A tip may add one more.
std::size_t write_queue_limit(const StateShape& shape);
WriteMode write_mode_for(double share_of_writes_left);

// Decides which of the tree's blocks go to the disk, and when. It runs on the engine's thread, and
// waits for the disk only when that stops.
//
// Spans are written once they are whole. A checkpoint can outweigh thousands of tokens, so a busy
// conversation writes one only when the KV since the last weighs as much. Its tip waits in RAM
// until it has been quiet, RAM drops it, or the server stops.
class WriteBack {
 public:
  static constexpr double kQuietSeconds = 30;

  WriteBack(cache::PrefixCache& tree, const StateShape& shape, RamTier& ram,
            storage::TieredStore& store, const Clock& clock, Counts& counts);

  // Whether a checkpoint at the path's end is written if RAM has no room for it.
  bool would_keep(const cache::Path& path, cache::CheckpointReason reason) const;
  // A sequence's tip has got this mark.
  void note_checkpoint(cache::BlockId tip, cache::CheckpointReason reason);
  // Before their buffers are freed. What the disk's queue has no room for is dropped and counted.
  void write_evicted(cache::Evictions evictions, const DepartingSpans& departing);

  // Takes in the writes that have ended, and queues what is due. False if it queued nothing.
  bool step(bool replies_run);
  // When step() has more to do, if no write ends before.
  std::optional<double> seconds_to_next() const;
  // Queues all that is worth keeping, the most valuable first.
  void write_all();
  // After that. False once the time for a stop is up.
  bool wait_for_room();

 private:
  struct DueWrite {
    cache::BlockId block{};
    double time = 0;
    bool is_tip = false;  // a later turn spares it the write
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
  std::list<DueWrite> due_;
  std::deque<SentWrite> sent_;
  bool replies_run_ = false;
  Stopwatch stopping_;
  WriteMode logged_ = WriteMode::kAll;
};

}  // namespace reprise::scheduler
