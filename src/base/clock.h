#pragma once

#include <chrono>

namespace reprise {

// A source of time. This base class is the system's steady clock, and tests override now() to
// simulate time.
class Clock {
 public:
  virtual ~Clock() = default;
  // Seconds since an arbitrary moment.
  virtual double now() const {
    const auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(elapsed).count();
  }
};
inline const Clock kSteadyClock;

}  // namespace reprise
