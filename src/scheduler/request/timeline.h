#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "base/stopwatch.h"

namespace reprise::scheduler {

// What a request spends its time on, for reports. The values before kRestoring are waits, each
// named for what the request waits for. RequestState derives it from Phase and WaitReason.
enum class RequestPhase : std::uint8_t {
  kBatch,     // the end of the current batch: the engine's thread has not considered it yet
  kStore,     // the disk or the bucket
  kSlot,      // a free sequence
  kRoom,      // free KV cells
  kPrefix,    // a prefix that another request is prefilling
  kAdapters,  // the end of the requests that run with other adapter scales
  kRestoring,
  kPrefill,
  kDecode,
  kEnded,
};

// The seconds that a request has spent in each phase, and the phase that it is in.
struct PhaseTimes {
  std::array<double, static_cast<std::size_t>(RequestPhase::kEnded) + 1> seconds{};
  RequestPhase phase = RequestPhase::kBatch;

  double& operator[](RequestPhase one) { return seconds.at(static_cast<std::size_t>(one)); }
  double operator[](RequestPhase one) const { return seconds.at(static_cast<std::size_t>(one)); }
};

// Records how long one request spends in each phase, by the wall clock. OutputStream owns it, and
// any thread may call it.
class Timeline {
 public:
  void enter(RequestPhase phase) {
    const std::scoped_lock lock(mutex_);
    if (past_.phase != phase) begin(phase);
  }
  // Records that the request waits for `reason`. If it was in kBatch, that time is counted under
  // `reason` too, because it would not have started sooner even with no batch to wait for.
  void hold(RequestPhase reason) {
    const std::scoped_lock lock(mutex_);
    if (past_.phase == RequestPhase::kBatch) past_.phase = reason;
    if (past_.phase != reason) begin(reason);
  }

  // Returns the times so far, including that of the current phase.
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
