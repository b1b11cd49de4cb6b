#include "storage/buffer_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/os/memory.h"

namespace reprise::storage {
namespace {

// Smaller buffers come from the heap, which serves them well, and are not kept as spares.
constexpr std::size_t kSmallestPooled = std::size_t{64} << 10U;
constexpr std::size_t kMostSpares = 256;
constexpr std::size_t kSmallestPage = 4096;
// Once the stock has run out, restocking pauses until it has not been missed for this long. Only a
// restore takes buffers that fast, and it needs the cores and will soon give its buffers back. A
// prefill takes one at a time, and each is replaced at once, however short its batches are.
constexpr std::chrono::milliseconds kQuietTime{100};

using Memory = std::shared_ptr<std::byte>;

Memory plain_memory(std::size_t size) {
  if (size >= kSmallestPooled)
    return {allocate_pages(size), [size](auto* data) { free_pages(data, size); }};
  return {std::allocator<std::byte>().allocate(size),
          [size](std::byte* data) { std::allocator<std::byte>().deallocate(data, size); }};
}

// Allocates memory and writes to each of its pages, so that its user pays for no page faults.
Memory touched_memory(std::size_t size) {
  Memory data = plain_memory(size);
  for (std::size_t at = 0; at < size; at += kSmallestPage) data.get()[at] = {};
  return data;
}

}  // namespace

// The spares and their accounting. Each buffer holds a reference to this, so that it can be given
// back after the pool is gone.
class BufferPool::SharedState {
 public:
  SharedState(std::size_t limit, Stock stock) : limit_(limit), stock_(std::move(stock)) {}

  Memory take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    ++takes_;
    taken_.notify_one();
    if (auto spare = spares_.extract(size)) return std::move(spare.mapped());
    if (stock_.contains(size)) ++misses_;
    free_spares_down_to(size < limit_ ? limit_ - size : 0);
    Memory data = plain_memory(size);
    bytes_ += size;
    return data;
  }

  void put_back(Memory data, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (size >= kSmallestPooled && bytes_ <= limit_ && spares_.size() < kMostSpares) {
      spares_.emplace(size, std::move(data));
    } else {
      bytes_ -= size;
    }
  }

  // The background thread's loop. Until it is stopped, it makes the spares that `stock_` asks for,
  // one at a time, and sleeps while none is missing.
  void restock(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      const std::uint64_t seen_takes = takes_;
      std::uint64_t seen_misses = misses_;
      const std::optional<std::size_t> size = size_to_restock();
      if (size) {
        bytes_ += *size;
        lock.unlock();
        Memory data;
        try {
          data = touched_memory(*size);
        } catch (const std::bad_alloc&) {  // give up: allocate() makes buffers on demand
          lock.lock();
          bytes_ -= *size;
          return;
        }
        put_back(std::move(data), *size);
        lock.lock();
      } else {
        taken_.wait(lock, stop, [&] { return takes_ != seen_takes; });
      }
      while (seen_misses != misses_ && !stop.stop_requested()) {
        seen_misses = misses_;
        taken_.wait_for(lock, stop, kQuietTime, [] { return false; });
      }
    }
  }

  std::size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  // The largest size that has too few spares, and of which one more fits within the limit.
  std::optional<std::size_t> size_to_restock() const {
    if (spares_.size() >= kMostSpares) return std::nullopt;
    for (const auto& [size, count] : stock_) {
      if (size >= kSmallestPooled && spares_.count(size) < count && bytes_ + size <= limit_)
        return size;
    }
    return std::nullopt;
  }

  // Frees the smallest spares first, because they have odd sizes that are rarely asked for again.
  void free_spares_down_to(std::size_t target) {
    while (bytes_ > target && !spares_.empty()) {
      bytes_ -= spares_.extract(spares_.begin()).key();
    }
  }

  std::size_t limit_;
  Stock stock_;
  mutable std::mutex mutex_;
  std::condition_variable_any taken_;
  std::multimap<std::size_t, Memory> spares_;  // by size
  std::size_t bytes_ = 0;                      // in use and spare
  std::uint64_t takes_ = 0;                    // the number of allocations so far
  std::uint64_t misses_ = 0;                   // those of a stocked size that found no spare
};

BufferPool::BufferPool(std::size_t limit, const Stock& stock)
    : state_(std::make_shared<SharedState>(limit, stock)) {
  if (stock.empty()) return;
  stocker_ = std::jthread([state = state_](const std::stop_token& stop) { state->restock(stop); });
}

Buffer BufferPool::allocate(std::size_t size) {
  Memory memory = state_->take(size);
  std::byte* data = memory.get();
  auto put_back = [state = state_, size, memory = std::move(memory)](std::byte*) mutable {
    state->put_back(std::move(memory), size);
  };
  return {{data, std::move(put_back)}, size};
}

std::size_t BufferPool::bytes() const {
  return state_->bytes();
}

}  // namespace reprise::storage
