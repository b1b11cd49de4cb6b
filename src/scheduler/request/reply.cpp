#include "scheduler/request/reply.h"

#include <utility>

#include "scheduler/request/output_stream.h"

namespace reprise::scheduler {

Reply::Reply(std::shared_ptr<OutputStream> output) : output_(std::move(output)) {}

Reply::~Reply() {
  if (output_) output_->cancel();
}

std::optional<Event> Reply::next(std::chrono::milliseconds patience) {
  return output_->receive(patience);
}

}  // namespace reprise::scheduler
