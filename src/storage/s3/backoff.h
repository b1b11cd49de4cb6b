#pragma once

#include <algorithm>
#include <chrono>

namespace reprise::storage {

// Says how long to leave a failing store alone: a second at first, and twice as long after each
// further failure, up to a minute. It has no lock of its own.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  Clock::time_point until() const { return until_; }
  // Whether the store should be left alone now.
  bool is_on() const { return Clock::now() < until_; }

  // Starts a pause. A failure during a pause is ignored, so requests that fail together count once.
  // The pause goes back to the shortest only after a minute without a failure, so a store that
  // fails every so often is treated like one that is down.
  void fail() {
    if (is_on()) return;
    const bool has_recovered = Clock::now() > until_ + kLongest;
    pause_ = has_recovered ? kShortest : std::clamp(2 * pause_, kShortest, kLongest);
    until_ = Clock::now() + pause_;
  }

 private:
  static constexpr std::chrono::seconds kShortest{1};
  static constexpr std::chrono::seconds kLongest{60};

  std::chrono::seconds pause_{0};
  Clock::time_point until_;
};

}  // namespace reprise::storage
