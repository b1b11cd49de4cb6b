#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "scheduler/request/request.h"

namespace reprise::scheduler {

// Carries one request's events from the engine's thread to its caller, and a hang-up back.
class OutputStream {
 public:
  void send(Event event);
  void fail(const Error& error);
  bool is_cancelled() const { return cancelled_; }

  // Throws the error once the events before it are taken.
  std::optional<Event> receive(std::chrono::milliseconds patience);
  void cancel() { cancelled_ = true; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  std::optional<Error> error_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace reprise::scheduler
