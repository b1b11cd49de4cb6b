#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "scheduler/status.h"

namespace reprise::scheduler {

// Holds the latest Status, so that other threads can get it without waiting for a batch. The
// scheduler owns it, and publishes before each batch. Any thread may call read(), and only the
// engine's thread calls the rest.
class StatusBoard {
 public:
  void publish(Status status) {
    const std::scoped_lock lock(mutex_);
    std::swap(latest_, status);
    is_outdated_ = false;
    changed_.notify_all();
  }
  // Makes read() wait for the next publish(). Call it before a request's last event is sent, so
  // that a client which then asks for the status does not see its request still running.
  void outdate() {
    const std::scoped_lock lock(mutex_);
    is_outdated_ = true;
  }

  // This needs no lock, because only the engine's thread changes the flag.
  bool is_outdated() const { return is_outdated_; }

  // Returns the latest Status. After outdate() it waits up to a second for a newer one, which comes
  // once the finished request's last checkpoint is saved.
  Status read() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1), [this] { return !is_outdated_; });
    return latest_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Status latest_;
  bool is_outdated_ = false;
};

}  // namespace reprise::scheduler
