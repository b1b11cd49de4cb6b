#pragma once

#include "base/clock.h"

namespace reprise {

// Measures the seconds since it was constructed.
class Stopwatch {
 public:
  Stopwatch() = default;
  // `clock` must outlive the stopwatch.
  explicit Stopwatch(const Clock& clock) : clock_(&clock) {}

  double seconds() const { return clock_->now() - start_; }

 private:
  const Clock* clock_ = &kSteadyClock;
  double start_ = clock_->now();
};

}  // namespace reprise
