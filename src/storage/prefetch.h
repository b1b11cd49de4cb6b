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

// Throws an Error unless the file holds that entry, undamaged, with the prompt's own tokens.
Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool);

// Finds entries and reads them ahead on threads of its own, and hands them over in order.
class Prefetch {
 public:
  struct Result {
    const Located* located = nullptr;  // null if they could not be found
    Buffer payload;
    std::optional<Fault> fault;
    bool is_last = false;
    Producers producers = 0;
  };
  struct Options {
    std::size_t ahead = 0;       // it runs at most this many bytes, or one entry, ahead
    std::size_t span_bytes = 0;  // of the longest span
    bool downloads = false;
    // What the bucket has not sent by then is a fault.
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
    std::function<void()> on_ready = [] {};  // when take() may have a result
  };
  // Gives at least one, or throws.
  using Find = std::function<std::vector<Located>()>;

  // `pool` must outlive it.
  Prefetch(Find find, TokenView prompt, BufferPool& pool, Options options);
  // Waits for the disk, but not for the bucket.
  ~Prefetch();

  // The next entry if it has been read. It never waits.
  std::optional<Result> take();

 private:
  // An entry that is being read, by several threads at once.
  struct EntryRead {
    Result result;
    Entry entry;
    std::vector<Key> sums;           // of each chunk
    std::size_t assigned_bytes = 0;  // bytes
    int readers = 0;
    bool lacks_header = false;  // in the bucket, where it comes with the first stripe

    bool has_unread() const {
      return !result.fault && (lacks_header || assigned_bytes < result.payload.size);
    }
    bool is_finished() const { return readers == 0 && !has_unread(); }
  };

  void run_reader(const std::stop_token& stop);
  void find_entries(const Find& find);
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
  std::list<EntryRead> reads_;  // of the entries from `taken_` on
  std::size_t taken_ = 0;
  std::size_t bytes_ahead_ = 0;
  std::vector<std::jthread> readers_;  // last, so that they end first
};

}  // namespace reprise::storage
