#include "server/protocol/response_stream.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <map>
#include <utility>

namespace reprise::server {
namespace {

using std::chrono::milliseconds;

// How long a hang-up may go unnoticed while a reply is running.
constexpr milliseconds kHangUpCheckInterval{10};
// The interval for a queued request is longer, because hundreds of threads that woke every 10 ms
// would take CPU time from the engine.
constexpr milliseconds kQueuedHangUpCheckInterval{500};

}  // namespace

ResponseStream::ResponseStream(RequestContext call, std::vector<Submission> submissions)
    : call_(std::move(call)), streams_(call_.body()["stream"].flag_or(false)) {
  try {
    for (Submission& submission : submissions) {
      submission.request.id =
          submissions.size() == 1 ? call_.id : std::format("{}.{}", call_.id, replies_.size());
      replies_.emplace_back(call_, std::move(submission));
    }
  } catch (...) {
    close();  // the replies that were already submitted
    throw;
  }
}

void ResponseStream::close() {
  for (; !replies_.empty(); replies_.pop_front()) replies_.front().close();
}

bool ResponseStream::poll_replies(const ClientConnection& client,
                                  const std::function<bool(OpenReply&, milliseconds)>& take) {
  const auto is_open = [](const OpenReply& reply) { return !reply.outcome(); };
  const auto first = std::ranges::find_if(replies_, is_open);
  if (first == replies_.end()) return false;
  if (const Clock::time_point now = Clock::now(); now >= next_check_) {
    if (client.hung_up()) return false;
    next_check_ = now + kHangUpCheckInterval;
  }
  bool is_busy = false;
  bool has_started = first->has_started();
  for (auto other = std::next(first); other != replies_.end(); ++other) {
    if (!is_open(*other)) continue;
    is_busy |= take(*other, {});
    has_started |= other->has_started();
  }
  const milliseconds timeout = has_started
                                   ? kHangUpCheckInterval
                                   : std::min(kQueuedHangUpCheckInterval, call_.service.heartbeat);
  take(*first, is_busy ? milliseconds() : timeout);
  return true;
}

void ResponseStream::stream(const ClientConnection& client) {
  Clock::time_point last_sent = Clock::now();
  bool is_connected = true;
  const auto send_next = [&](OpenReply& reply, milliseconds timeout) {
    Output output;
    const bool has_event = reply.receive(output, timeout);
    std::string events;
    if (const std::optional<ReplyOutcome>& outcome = reply.outcome()) {
      events = reply.writer().last_events(*outcome);
    } else if (!output.choices.empty() || output.progress) {
      events = reply.writer().events(output);
    }
    // Agents hang up on a silent stream, and ignore SSE comments. So send an empty event as a
    // heartbeat.
    if (events.empty() && Clock::now() - last_sent >= call_.service.heartbeat)
      events = reply.writer().events({.usage = output.usage});
    if (events.empty()) return has_event;
    is_connected = is_connected && client.send(events);
    last_sent = Clock::now();
    return has_event;
  };
  while (is_connected && poll_replies(client, send_next)) {
  }
}

std::optional<std::string> ResponseStream::collect(const ClientConnection& client) {
  std::map<const OpenReply*, Output> outputs;
  const auto keep_next = [&](OpenReply& reply, milliseconds timeout) {
    return reply.receive(outputs[&reply], timeout);
  };
  while (poll_replies(client, keep_next)) {
  }
  Json documents = Json::array();
  for (const OpenReply& reply : replies_) {
    const std::optional<ReplyOutcome>& outcome = reply.outcome();
    if (!outcome) return std::nullopt;
    documents.push_back(reply.writer().document(outputs[&reply], *outcome));
  }
  if (documents.size() == 1) return to_text(documents.front());
  return to_text(replies_.front().writer().join(std::move(documents)));
}

}  // namespace reprise::server
