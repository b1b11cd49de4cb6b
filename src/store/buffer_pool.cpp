#include "store/buffer_pool.h"

#include <map>
#include <mutex>

#include "base/system.h"

namespace reprise::store {

class BufferPool::Shelf {
 public:
  explicit Shelf(std::size_t limit) : limit_(limit) {}
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() { shed(0); }

  std::byte* take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (auto spare = spares_.extract(size)) return spare.mapped();
    shed(size < limit_ ? limit_ - size : 0);
    std::byte* data =
        size < kLarge ? std::allocator<std::byte>().allocate(size) : allocate_pages(size);
    bytes_ += size;
    return data;
  }

  void put_back(std::byte* data, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (size >= kLarge && bytes_ <= limit_ && spares_.size() < kMostSpares) {
      spares_.emplace(size, data);
    } else {
      release(data, size);
    }
  }

  std::size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  static constexpr std::size_t kLarge = std::size_t{64}
                                        << 10U;  // the heap serves smaller ones well
  static constexpr std::size_t kMostSpares = 256;

  // Smallest first: odd sizes are rarely asked for again.
  void shed(std::size_t target) {
    while (bytes_ > target && !spares_.empty()) {
      const auto spare = spares_.extract(spares_.begin());
      release(spare.mapped(), spare.key());
    }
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
  std::multimap<std::size_t, std::byte*> spares_;
  std::size_t bytes_ = 0;
};

BufferPool::BufferPool(std::size_t limit) : shelf_(std::make_shared<Shelf>(limit)) {}

Buffer BufferPool::allocate(std::size_t size) {
  const auto put_back = [shelf = shelf_, size](std::byte* data) { shelf->put_back(data, size); };
  return {{shelf_->take(size), put_back}, size};
}

std::size_t BufferPool::bytes() const {
  return shelf_->bytes();
}

}  // namespace reprise::store
