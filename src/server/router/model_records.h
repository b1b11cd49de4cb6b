#pragma once

#include <mutex>

#include "server/metrics/readings.h"
#include "server/metrics/request_log.h"

namespace reprise::server {

// What the router remembers of one model's work, over all of the model's processes. Any thread may
// call it.
class ModelRecords {
 public:
  RequestLog& request_log() { return request_log_; }

  // Takes the readings of the present process, unless it has later ones or the process has ended.
  void update(Readings readings) {
    const std::scoped_lock lock(mutex_);
    if (readings.taken_at < latest_.taken_at) return;
    readings.count_on_from(ended_);
    latest_ = std::move(readings);
  }
  void end_process() {
    const std::scoped_lock lock(mutex_);
    latest_.end();
    ended_ = latest_;
  }
  // Their counters never fall.
  Readings readings() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  RequestLog request_log_;
  mutable std::mutex mutex_;
  Readings ended_;
  Readings latest_;  // with the counters of `ended_`
};

}  // namespace reprise::server
