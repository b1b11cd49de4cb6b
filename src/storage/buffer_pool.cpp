#include "storage/buffer_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/system.h"

namespace reprise::storage {
namespace {

constexpr std::size_t kLarge = std::size_t{64} << 10U;  // the heap serves smaller ones well
constexpr std::size_t kMostSpares = 256;
constexpr std::size_t kSmallestPage = 4096;
// A burst of allocations is a restore, which needs the cores and soon gives buffers back.
constexpr std::chrono::milliseconds kQuiet{100};

}  // namespace

class BufferPool::Shelf {
 public:
  explicit Shelf(std::size_t limit) : limit_(limit) {}
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() { shed(0); }

  std::byte* take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    ++takes_;
    taken_.notify_one();
    if (auto spare = spares_.extract(size)) return spare.mapped();
    shed(size < limit_ ? limit_ - size : 0);
    return obtain(size);
  }

  void put_back(std::byte* data, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (size >= kLarge && bytes_ <= limit_ && spares_.size() < kMostSpares) {
      spares_.emplace(size, data);
    } else {
      release(data, size);
    }
  }

  // Until it is stopped, makes the spares that `stock` lacks and touches their pages.
  void restock(const Stock& stock, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      const std::uint64_t seen = takes_;
      const auto is_busy = [&] { return takes_ != seen; };
      const std::optional<std::size_t> size = lacking(stock);
      if (size) {
        std::byte* data = obtain(*size);
        lock.unlock();
        for (std::size_t at = 0; at < *size; at += kSmallestPage) data[at] = {};
        put_back(data, *size);
        lock.lock();
      } else {
        taken_.wait(lock, stop, is_busy);
      }
      for (std::uint64_t last = seen; last != takes_ && !stop.stop_requested();) {
        last = takes_;
        taken_.wait_for(lock, stop, kQuiet, [] { return false; });
      }
    }
  }

  std::size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  std::optional<std::size_t> lacking(const Stock& stock) const {
    if (spares_.size() >= kMostSpares) return std::nullopt;
    for (const auto& [size, count] : stock) {
      if (size >= kLarge && spares_.count(size) < count && bytes_ + size <= limit_) return size;
    }
    return std::nullopt;
  }

  // Smallest first: odd sizes are rarely asked for again.
  void shed(std::size_t target) {
    while (bytes_ > target && !spares_.empty()) {
      const auto spare = spares_.extract(spares_.begin());
      release(spare.mapped(), spare.key());
    }
  }

  std::byte* obtain(std::size_t size) {
    std::byte* data =
        size < kLarge ? std::allocator<std::byte>().allocate(size) : allocate_pages(size);
    bytes_ += size;
    return data;
  }

  void release(std::byte* data, std::size_t size) {
    bytes_ -= size;
    if (size < kLarge) {
      std::allocator<std::byte>().deallocate(data, size);
    } else {
      free_pages(data, size);
    }
  }

  std::size_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable_any taken_;
  std::multimap<std::size_t, std::byte*> spares_;
  std::size_t bytes_ = 0;
  std::uint64_t takes_ = 0;
};

BufferPool::BufferPool(std::size_t limit, Stock stock) : shelf_(std::make_shared<Shelf>(limit)) {
  if (stock.empty()) return;
  stocker_ = std::jthread([shelf = shelf_, stock = std::move(stock)](const std::stop_token& stop) {
    try {
      shelf->restock(stock, stop);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): buffers are then made late
    }
  });
}

Buffer BufferPool::allocate(std::size_t size) {
  const auto put_back = [shelf = shelf_, size](std::byte* data) { shelf->put_back(data, size); };
  return {{shelf_->take(size), put_back}, size};
}

std::size_t BufferPool::bytes() const {
  return shelf_->bytes();
}

}  // namespace reprise::storage
