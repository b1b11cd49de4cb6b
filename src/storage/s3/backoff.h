#pragma once

#include <algorithm>
#include <chrono>

namespace reprise::storage {

// How long to leave a failing store alone: a second, then twice as long each time.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  Clock::time_point until() const { return until_; }
  bool is_on() const { return Clock::now() < until_; }

  // Requests that fail together count once, and a store that fails every so often as one that is
  // down.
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
