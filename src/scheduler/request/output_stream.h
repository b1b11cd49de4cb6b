#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/error.h"
#include "scheduler/request/request.h"
#include "scheduler/request/timeline.h"

namespace reprise::scheduler {

// Carries one request's events from the engine's thread to its caller, and a cancellation back. The
// queue has no limit, so a slow caller never blocks the engine.
//
// RequestState and Reply share it. Any thread may call it.
class OutputStream {
 public:
  void send(Event event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
    changed_.notify_one();
  }
  // Ends the stream with an error, unless it already has one. The error is rebuilt and not copied,
  // because copies of an exception would share their message between threads.
  void fail(const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_.emplace(error.kind(), error.what(), error.field());  // shares no message
    changed_.notify_one();
  }
  bool is_cancelled() const { return cancelled_; }

  // Returns the next event, or nothing if none came in time. If the request has failed, it throws
  // the error once all queued events have been taken.
  std::optional<Event> receive(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [this] { return !events_.empty() || error_; });
    if (events_.empty() && error_) throw Error(error_->kind(), error_->what(), error_->field());
    if (events_.empty()) return std::nullopt;
    std::optional<Event> event = std::move(events_.front());
    events_.pop_front();
    return event;
  }
  void cancel() { cancelled_ = true; }

  // RequestState updates the timeline, and the caller may look at it at any time.
  Timeline& timeline() { return timeline_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  std::optional<Error> error_;
  std::atomic<bool> cancelled_ = false;
  Timeline timeline_;
};

}  // namespace reprise::scheduler
