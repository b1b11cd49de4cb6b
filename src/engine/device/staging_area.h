#pragma once

#include <cstddef>
#include <memory>

#include "base/bytes.h"

namespace reprise::engine {

class Model;

// A buffer of pinned RAM, which the model's first GPU can copy to and from directly. StateCodec
// owns it, and passes saved state through it. The RAM tier's own buffers are not pinned, because
// the system could not reclaim them and would evict the model's mapped weights instead.
class StagingArea {
 public:
  StagingArea() = default;
  // The area stays empty if the device offers no pinned memory, or cannot spare that much.
  StagingArea(const Model& model, std::size_t bytes);

  // Returns the area's first `bytes`, or an empty range if the area is too small.
  ByteRange first(std::size_t bytes) const {
    return bytes <= size_ ? ByteRange(memory_.get(), bytes) : ByteRange();
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

}  // namespace reprise::engine
