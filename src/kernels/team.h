// How the threads that compute one operation share its work and its scratch memory.
#pragma once

#include <cstddef>

#include "kernels/tensor.h"

namespace reprise::kernels {

constexpr Index kCacheLine = 64;

// The units of work [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
};

// One thread's view of the team of threads that run a kernel together. These are ggml's threads,
// and all of them call the kernel with the same operation. A kernel's result must not depend on
// which thread does which unit of work.
struct Team {
  // This thread's index, from 0 to `size` - 1.
  int member = 0;
  int size = 1;
  std::byte* scratch = nullptr;  // shared by all members; aligned to a cache line
  void (*wait_for_all)(void* pool) = nullptr;
  void* pool = nullptr;

  void barrier() const { wait_for_all(pool); }
  // This thread's equal share of the units. It suits units that are cheap and cost the same. For
  // others, use a WorkQueue.
  Range share(Index units) const { return {units * member / size, units * (member + 1) / size}; }
};

}  // namespace reprise::kernels
