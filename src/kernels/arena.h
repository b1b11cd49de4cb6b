#pragma once

#include <cstddef>

#include "kernels/team.h"
#include "kernels/tensor.h"

namespace reprise::kernels {

// Cuts scratch memory into arrays that start on cache lines. An Arena without memory only adds up
// the sizes, so the same code both lays out a kernel's arrays and measures them.
class Arena {
 public:
  explicit Arena(std::byte* memory = nullptr) : memory_(memory) {}

  template <typename Element>
  Element* take(Index count) {
    std::byte* start = memory_ == nullptr ? nullptr : memory_ + used_;
    used_ += round_up(count * static_cast<Index>(sizeof(Element)), kCacheLine);
    return reinterpret_cast<Element*>(start);
  }

  Index used() const { return used_; }

 private:
  std::byte* memory_;
  Index used_ = 0;
};

}  // namespace reprise::kernels
