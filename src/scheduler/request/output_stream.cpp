#include "scheduler/request/output_stream.h"

#include <utility>

namespace reprise::scheduler {

void OutputStream::send(Event event) {
  {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
  }
  changed_.notify_one();
}

void OutputStream::fail(const Error& error) {
  {
    const std::scoped_lock lock(mutex_);
    error_.emplace(error.kind(), error.what(), error.field());  // a copy would share its message
  }
  changed_.notify_one();
}

std::optional<Event> OutputStream::receive(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return !events_.empty() || error_; });
  if (events_.empty()) {
    if (error_) throw Error(error_->kind(), error_->what(), error_->field());
    return std::nullopt;
  }
  std::optional<Event> event = std::move(events_.front());
  events_.pop_front();
  return event;
}

}  // namespace reprise::scheduler
