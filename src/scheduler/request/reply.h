#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "scheduler/request/request.h"

namespace reprise::scheduler {

class OutputStream;

// The caller's end of a request. Destroying it stops the work within a micro-batch, and what was
// read stays in the cache. The engine never waits for the caller to take events.
class Reply {
 public:
  explicit Reply(std::shared_ptr<OutputStream> output);
  Reply(Reply&&) noexcept = default;
  Reply& operator=(Reply&&) = delete;
  ~Reply();

  // The next event, or nothing if none came in time. Throws the Error that ended the request.
  std::optional<Event> next(std::chrono::milliseconds patience);

 private:
  std::shared_ptr<OutputStream> output_;
};

}  // namespace reprise::scheduler
