#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <thread>

#include "base/bytes.h"

namespace reprise::storage {

// Shared, uninitialised bytes. They go back to their pool with the last copy.
struct Buffer {
  std::shared_ptr<std::byte> data;
  std::size_t size = 0;

  ByteRange bytes() const { return {data.get(), size}; }
};

// Reuses large buffers, as page faults on a fresh one cost more than the copy into it. Spare
// buffers are kept only while they and those in use fit in the limit. Any thread may call it, and
// buffers may outlive it.
class BufferPool {
 public:
  // How many spares of each size a thread of its own keeps ready, the largest first.
  using Stock = std::map<std::size_t, std::size_t, std::greater<>>;

  explicit BufferPool(std::size_t limit, Stock stock = {});

  // Never refuses for the limit's sake: keeping within it is the caller's job.
  Buffer allocate(std::size_t size);
  // In use and spare.
  std::size_t bytes() const;

 private:
  class SharedState;
  std::shared_ptr<SharedState> state_;
  std::jthread stocker_;
};

}  // namespace reprise::storage
