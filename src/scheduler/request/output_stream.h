#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/error.h"
#include "scheduler/request/request.h"
#include "scheduler/request/timeline.h"

namespace reprise::scheduler {

// Carries one request's events from the engine's thread to its caller, and a hang-up back. The
// engine never waits for the caller to take them.
class OutputStream {
 public:
  void send(Event event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
    changed_.notify_one();
  }
  // Only the first counts.
  void fail(const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_.emplace(error.kind(), error.what(), error.field());  // shares no message
    changed_.notify_one();
  }
  bool is_cancelled() const { return cancelled_; }

  // The next event, or nothing if none came in time. Throws the error once those before it are
  // taken.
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

  // The scheduler keeps it, and the caller may read it at any time.
  Timeline& timeline() { return timeline_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  std::optional<Error> error_;
  std::atomic<bool> cancelled_ = false;
  Timeline timeline_;
};

// The caller's end of a request. Destroying it stops the work within a micro-batch, and what was
// read stays in the cache.
class Reply {
 public:
  explicit Reply(std::shared_ptr<OutputStream> output) : output_(std::move(output)) {}
  Reply(Reply&&) noexcept = default;
  Reply& operator=(Reply&&) = delete;
  ~Reply() {
    if (output_) output_->cancel();
  }

  std::optional<Event> next(std::chrono::milliseconds timeout) { return output_->receive(timeout); }
  PhaseTimes timeline() const { return output_->timeline().times(); }

 private:
  std::shared_ptr<OutputStream> output_;
};

}  // namespace reprise::scheduler
