#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "base/stopwatch.h"

namespace reprise::scheduler {

// What a request is doing. Those before kRestoring are waits, named by what it waits for.
enum class RequestPhase : std::uint8_t {
  kBatch,  // the engine's thread has yet to look at it
  kStore,
  kSlot,
  kRoom,
  kPrefix,    // that another request is prefilling
  kAdapters,  // requests with other scales are running
  kRestoring,
  kPrefill,
  kDecode,
  kEnded,
};

struct PhaseTimes {
  std::array<double, static_cast<std::size_t>(RequestPhase::kEnded) + 1> seconds{};
  RequestPhase phase = RequestPhase::kBatch;

  double& operator[](RequestPhase one) { return seconds.at(static_cast<std::size_t>(one)); }
  double operator[](RequestPhase one) const { return seconds.at(static_cast<std::size_t>(one)); }
};

// Where one request's time has gone, by the wall clock. Any thread may call it.
class Timeline {
 public:
  void enter(RequestPhase phase) {
    const std::scoped_lock lock(mutex_);
    if (past_.phase != phase) begin(phase);
  }
  // The queue has found `reason` to hold the request. That also takes the time since it arrived,
  // since the engine would not have admitted it any sooner without a batch to finish.
  void hold(RequestPhase reason) {
    const std::scoped_lock lock(mutex_);
    if (past_.phase == RequestPhase::kBatch) past_.phase = reason;
    if (past_.phase != reason) begin(reason);
  }

  // Up to now.
  PhaseTimes times() const {
    const std::scoped_lock lock(mutex_);
    PhaseTimes times = past_;
    times[times.phase] += in_phase_.seconds();
    return times;
  }

 private:
  void begin(RequestPhase phase) {
    past_[past_.phase] += std::exchange(in_phase_, {}).seconds();
    past_.phase = phase;
  }

  mutable std::mutex mutex_;
  PhaseTimes past_;
  Stopwatch in_phase_;
};

}  // namespace reprise::scheduler
