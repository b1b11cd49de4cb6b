#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <thread>

#include "base/bytes.h"

namespace reprise::storage {

// Uninitialised bytes from a BufferPool. Copies share the bytes, which go back to the pool when the
// last copy is destroyed.
struct Buffer {
  std::shared_ptr<std::byte> data;
  std::size_t size = 0;

  ByteRange bytes() const { return {data.get(), size}; }
};

// Provides the buffers that hold saved state in RAM. It reuses large buffers, because the page
// faults on a fresh one cost more than the copy into it. A freed buffer is kept as a spare only
// while the spares and the buffers in use fit within the limit together.
//
// The scheduler's cache controller owns the server's pool. Any thread may call it, and buffers may
// outlive it.
class BufferPool {
 public:
  // Maps a size in bytes to the number of spares of that size to keep ready. A background thread
  // allocates them and touches their pages, the largest size first.
  using Stock = std::map<std::size_t, std::size_t, std::greater<>>;

  explicit BufferPool(std::size_t limit, const Stock& stock = {});

  // Returns a spare of exactly this size, or else new memory. It never refuses because of the
  // limit: staying within that is the caller's job. Throws std::bad_alloc if the system has no
  // memory.
  Buffer allocate(std::size_t size);
  // The size of all buffers, both in use and spare.
  std::size_t bytes() const;

 private:
  class SharedState;
  std::shared_ptr<SharedState> state_;
  std::jthread stocker_;  // keeps the stock ready; not started without one
};

}  // namespace reprise::storage
