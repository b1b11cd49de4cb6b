#pragma once

#include <mutex>

#include "server/metrics/process_metrics.h"
#include "server/metrics/request_log.h"

namespace reprise::server {

// What the router remembers of one model's work, over all of the model's processes. Any thread may
// call it.
class ModelRecords {
 public:
  RequestLog& request_log() { return request_log_; }

  // Takes the readings of the present process, unless it has later ones or the process has ended.
  void update(ProcessMetrics process_metrics) {
    const std::scoped_lock lock(mutex_);
    if (process_metrics.taken_at < latest_.taken_at) return;
    process_metrics.add_counters_of(ended_);
    latest_ = std::move(process_metrics);
  }
  void end_process() {
    const std::scoped_lock lock(mutex_);
    latest_.end_process();
    ended_ = latest_;
  }
  // Their counters never fall.
  ProcessMetrics process_metrics() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  RequestLog request_log_;
  mutable std::mutex mutex_;
  ProcessMetrics ended_;
  ProcessMetrics latest_;  // with the counters of `ended_`
};

}  // namespace reprise::server
