#include "schedule/reply.h"

#include <utility>

#include "schedule/channel.h"

namespace reprise::schedule {

Reply::Reply(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

Reply::~Reply() {
  if (channel_) channel_->cancel();
}

std::optional<Event> Reply::next(std::chrono::milliseconds patience) {
  return channel_->receive(patience);
}

}  // namespace reprise::schedule
