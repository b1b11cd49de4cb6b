#pragma once

#include <atomic>

#include "kernels/team.h"

namespace reprise::kernels {

// Hands out units of work as threads ask for them, so that a slow core holds nobody up. It lives in
// a kernel's shared scratch memory. One thread resets it, and all must pass a barrier before they
// drain it.
class WorkQueue {
 public:
  void reset() { next_ = 0; }

  // How many of the remaining units a thread claims at once. Claims shrink as the work runs out:
  // long ones stream memory well, and short ones let the threads finish together.
  static Index claim_size(Index left, int threads) { return divide_up(left, 2 * threads); }

  // Calls `work` with ranges of the `units` until all are taken.
  template <typename Work>
  void drain(Index units, int threads, const Work& work) {
    const std::atomic_ref next(next_);
    for (Index begin = next.load(std::memory_order_relaxed); begin < units;) {
      const Index end = begin + claim_size(units - begin, threads);
      if (!next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      work(Range{begin, end});
      begin = end;
    }
  }

 private:
  alignas(kCacheLine) Index next_;
};

}  // namespace reprise::kernels
