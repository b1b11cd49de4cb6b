#pragma once

#include <mutex>

#include "server/metrics/process_metrics.h"
#include "server/metrics/request_log.h"

namespace reprise::server {

// The reports and metrics of one model, which the router keeps across all of that model's
// processes. ModelPool shares it with the RecordReceiver of the current process. Any thread may
// call it.
class ModelRecords {
 public:
  RequestLog& request_log() { return request_log_; }

  // Stores the current process's metrics. They are ignored if newer ones have arrived, or if that
  // process has ended since they were taken.
  void update(ProcessMetrics process_metrics) {
    const std::scoped_lock lock(mutex_);
    if (process_metrics.taken_at < latest_.taken_at) return;
    process_metrics.add_counters_of(ended_);
    latest_ = std::move(process_metrics);
  }
  // The current process has ended. Its counters become the base for those of the next process.
  void end_process() {
    const std::scoped_lock lock(mutex_);
    latest_.end_process();
    ended_ = latest_;
  }
  // Returns the latest metrics. Their counters include all earlier processes, so they never fall.
  ProcessMetrics process_metrics() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  RequestLog request_log_;
  mutable std::mutex mutex_;
  // The totals of the processes that have ended.
  ProcessMetrics ended_;
  ProcessMetrics latest_;  // includes the counters of `ended_`
};

}  // namespace reprise::server
