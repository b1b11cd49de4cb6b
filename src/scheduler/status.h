// What the scheduler says of itself.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "base/key.h"
#include "base/state_shape.h"
#include "base/tree_snapshot.h"

namespace reprise::scheduler {

struct TierUse {
  std::size_t bytes = 0;
  std::size_t budget = 0;
  std::size_t bytes_written = 0;
  std::size_t faults = 0;
};

// What the day's write budget still lets the disk take.
enum class WriteMode : std::uint8_t { kAll, kThinned, kStopped };

// Totals since the start.
struct Counts {
  std::int64_t batches = 0;
  std::int64_t batched_sequences = 0;    // summed over the decodes
  std::int64_t idle_prefill_tokens = 0;  // in idle time
  std::int64_t drafts = 0;               // that were verified
  std::int64_t plans = 0;
  std::size_t span_bytes_copied = 0;  // off the device
  std::int64_t blocks_dropped = 0;    // unwritten, as the disk was behind
};

struct SlotState {
  Scope scope;
  int number = 0;
  bool is_busy = false;
  Position tokens = 0;  // of its last finished conversation
};

// Of the whole server, whatever the scope.
struct Status {
  int running = 0;
  int waiting = 0;
  Position cells = 0;        // of the context, in use
  Position batch = 0;        // the most tokens in one
  double token_seconds = 0;  // of prefill; 0 until it has been timed
  StateShape shape;
  TierUse ram;
  TierUse disk;
  TierUse bucket;
  WriteMode write_mode = WriteMode::kAll;
  double share_of_writes_left = 1;
  Counts counts;
  std::vector<SlotState> slots;  // a number may come twice: once named, once busy
  std::shared_ptr<const std::map<Scope, TreeSnapshot>> trees;  // of the engine and RAM
};

// The latest Status, which the engine's thread publishes before each batch for all others.
class StatusBoard {
 public:
  void publish(Status status) {
    const std::scoped_lock lock(mutex_);
    std::swap(latest_, status);
    is_outdated_ = false;
    changed_.notify_all();
  }
  // Before a client hears that its request has ended, so that what it asks next shows so.
  void outdate() {
    const std::scoped_lock lock(mutex_);
    is_outdated_ = true;
  }

  // Only for the engine's thread.
  bool is_outdated() const { return is_outdated_; }

  // Waits for no batch, and at most for that request's last checkpoint.
  Status read() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1), [this] { return !is_outdated_; });
    return latest_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Status latest_;
  bool is_outdated_ = false;
};

}  // namespace reprise::scheduler
