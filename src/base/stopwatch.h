#pragma once

#include <chrono>

namespace reprise {

// Seconds from an arbitrary start. Tests of the scheduler put their own in its place.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual double now() const {
    const auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(elapsed).count();
  }
};
inline const Clock kSteadyClock;

class Stopwatch {
 public:
  Stopwatch() = default;
  // `clock` must outlive it.
  explicit Stopwatch(const Clock& clock) : clock_(&clock) {}

  double seconds() const { return clock_->now() - start_; }

 private:
  const Clock* clock_ = &kSteadyClock;
  double start_ = clock_->now();
};

}  // namespace reprise
