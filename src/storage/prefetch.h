#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/stopwatch.h"
#include "storage/buffer_pool.h"
#include "storage/entry.h"

namespace reprise::storage {

// Throws an Error unless the file holds that entry, undamaged, with the prompt's own tokens.
Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool);

// Reads entries ahead on threads of its own, and hands them over in order.
class Prefetch {
 public:
  struct Result {
    const Located* located = nullptr;
    Buffer payload;
    std::optional<std::string> fault;
  };

  struct Window {
    std::size_t bytes = 0;       // it runs at most this far, or one entry, ahead
    std::size_t span_bytes = 0;  // of the longest span
    // What the bucket has not sent by then is a fault.
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  };

  // `pool` must outlive it.
  Prefetch(std::vector<Located> entries, TokenView prompt, BufferPool& pool, Window window);
  // Does not wait for the bucket.
  ~Prefetch();

  // The next entry if it has been read. It never waits.
  std::optional<Result> take();
  std::size_t bytes_in_bucket() const { return bytes_in_bucket_; }
  // The download's seconds for a byte, once it has run for a while.
  std::optional<double> pace();
  // Whether it will miss its deadline at that pace.
  bool is_hopeless();
  bool is_done() const { return taken_ == entries_.size(); }

 private:
  // An entry that is being read, by several threads at once.
  struct Read {
    Result result;
    Entry entry;
    std::vector<Key> sums;  // of each chunk
    std::size_t begun = 0;  // bytes
    int readers = 0;
    bool lacks_header = false;  // in the bucket, where it comes with the first stripe

    bool has_unread() const {
      return !result.fault && (lacks_header || begun < result.payload.size);
    }
    bool is_over() const { return readers == 0 && !has_unread(); }
  };

  void work(const std::stop_token& stop);
  std::optional<double> pace_after(double least_seconds);
  bool may_open() const;
  std::size_t room_for(const Located& located) const;
  void open_next(std::unique_lock<std::mutex>& lock);
  void read_stripe(Read& read, std::unique_lock<std::mutex>& lock, const std::stop_token& stop);

  std::vector<Located> entries_;
  Tokens prompt_;
  BufferPool& pool_;
  Window window_;
  std::size_t bytes_in_bucket_ = 0;
  std::atomic<std::uint64_t> downloaded_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Read> reads_;  // of the entries from `taken_` on
  std::size_t taken_ = 0;
  std::size_t bytes_ahead_ = 0;
  // The time with a large stripe on its way. A small one shows only latency, and the readers rest
  // while the engine does not take what they have read.
  int downloads_ = 0;
  Stopwatch downloading_;
  double download_seconds_ = 0;        // before that was started
  std::vector<std::jthread> readers_;  // last, so that they end first
};

}  // namespace reprise::storage
