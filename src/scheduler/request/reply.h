#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "scheduler/request/output_stream.h"

namespace reprise::scheduler {

// The caller's handle to a request. Destroying it cancels the request: the work stops after the
// current batch, and the tokens that have been run stay in the cache.
class Reply {
 public:
  explicit Reply(std::shared_ptr<OutputStream> output) : output_(std::move(output)) {}
  Reply(Reply&&) noexcept = default;
  Reply& operator=(Reply&&) = delete;
  ~Reply() {
    if (output_) output_->cancel();
  }

  // See OutputStream::receive.
  std::optional<Event> next(std::chrono::milliseconds timeout) { return output_->receive(timeout); }
  PhaseTimes timeline() const { return output_->timeline().times(); }

 private:
  std::shared_ptr<OutputStream> output_;
};

}  // namespace reprise::scheduler
