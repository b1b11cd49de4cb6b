#pragma once

#include <cstddef>
#include <memory>

#include "base/bytes.h"

namespace reprise::engine {

class Model;

// Pinned RAM, which the model's first GPU copies to and from directly. State passes through it on
// its way to the cache, whose own buffers are not pinned: the system could not reclaim those, and
// would evict the model's mapped weights in their place.
class StagingArea {
 public:
  StagingArea() = default;
  // It stays empty if the device has no such memory, or cannot spare that much.
  StagingArea(const Model& model, std::size_t bytes);

  // The first `bytes` of it. Empty if it is too small.
  ByteRange first(std::size_t bytes) const {
    return bytes <= size_ ? ByteRange(memory_.get(), bytes) : ByteRange();
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

}  // namespace reprise::engine
