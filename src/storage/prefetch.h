// Reads the entries that a request needs to resume from the disk, the bucket or a slot file.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "storage/buffer_pool.h"
#include "storage/entry.h"

namespace reprise::storage {

// Reads one entry's payload from a file, on the calling thread. Throws an Error unless the file
// holds that entry, undamaged, with the prompt's own tokens.
Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool);

// One restore. It reads a list of entries on threads of its own, checks them, and hands them over
// in order, so the engine's thread can load each one without ever waiting for a store. It reads
// only a limited number of bytes, the fetch window, beyond what has been taken.
//
// The scheduler owns one for each request that is being restored. A failure is not thrown, but
// handed over as a Result with a fault.
class Prefetch {
 public:
  // One entry that has been read, or the reason why it could not be.
  struct Result {
    const Located* located = nullptr;  // null if Find threw; valid while the Prefetch lives
    Buffer payload;                    // do not use it if there is a fault
    std::optional<Fault> fault;
    bool is_last = false;
    Producers producers = 0;
  };
  struct Options {
    std::size_t ahead = 0;       // the fetch window in bytes; one entry is read even if larger
    std::size_t span_bytes = 0;  // the size of the longest possible span
    bool downloads = false;      // entries may be in the bucket, which needs more threads
    // An entry that the bucket has not sent by this time is a fault.
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
    // Called on a reader's thread when take() may have a result. It must not call this object.
    std::function<void()> on_ready = [] {};
  };
  // Returns the entries to read, at least one, or throws. It runs on a reader's thread, so it may
  // block.
  using Find = std::function<std::vector<Located>()>;

  // Starts the threads. `pool` must outlive this object.
  Prefetch(Find find, TokenView prompt, BufferPool& pool, Options options);
  // Cancels downloads at once, but waits for reads from the disk, which cannot be cancelled.
  ~Prefetch();

  // Returns the next entry, or nothing if that has not been read yet. It never waits for a store.
  std::optional<Result> take();

 private:
  // An entry that is being read. Its payload is divided into stripes, which several threads read at
  // once.
  struct EntryRead {
    Result result;
    Entry entry;
    std::vector<Key> sums;           // the hash of each chunk of the payload
    std::size_t assigned_bytes = 0;  // how much of the payload the readers have taken on
    int readers = 0;                 // the threads that are working on it now
    bool lacks_header = false;       // from the bucket, the header comes with the first stripe

    bool has_unread() const {
      return !result.fault && (lacks_header || assigned_bytes < result.payload.size);
    }
    bool is_finished() const { return readers == 0 && !has_unread(); }
  };

  void run_reader(const std::stop_token& stop);
  void find_entries(const Find& find);
  // The rest are called with the mutex held. Those that take the lock release it during I/O.
  bool may_open() const;
  std::size_t buffer_bytes_for(const Located& located) const;
  void open_next(std::unique_lock<std::mutex>& lock);
  void read_stripe(EntryRead& read, std::unique_lock<std::mutex>& lock,
                   const std::stop_token& stop);

  Tokens prompt_;
  BufferPool& pool_;
  Options options_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Located> entries_;
  std::list<EntryRead> reads_;  // the opened entries, from entries_[taken_] on
  std::size_t taken_ = 0;
  std::size_t bytes_ahead_ = 0;        // the buffers of reads_, which the fetch window limits
  std::vector<std::jthread> readers_;  // last, so that they end before the other members go
};

}  // namespace reprise::storage
