#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "server/protocol/open_reply.h"

namespace reprise::server {

// The client's connection, as far as a ResponseStream needs it.
struct ClientConnection {
  std::function<bool()> hung_up;
  std::function<bool(const std::string& events)> send;  // false on failure; streams only
};

// Carries the replies of one HTTP request from the scheduler to the client, either as a stream of
// events or as one document. There are several replies if the request has `n` or several prompts.
//
// A route creates it, and the HTTP response then owns it. Only the connection's thread may call it.
// Call close() at the end, even after an error. Destroying it without that cancels the work, but
// logs nothing.
class ResponseStream {
 public:
  // Submits all replies. If one is refused, it closes the earlier ones and throws. The request's
  // field `stream` decides streams().
  ResponseStream(RequestContext call, std::vector<Submission> submissions);

  bool streams() const { return streams_; }

  // Call one of these two. Each blocks until all replies have ended or the client hangs up, and
  // throws the Error that ends any reply. collect() returns the response's body, or nothing after a
  // hang-up.
  void stream(const ClientConnection& client);
  std::optional<std::string> collect(const ClientConnection& client);

  // Returns the events that end the stream after stream() has thrown.
  std::string error_events(const Failure& failure) {
    return replies_.front().writer().error_events(failure);
  }

  // Cancels the replies that are still running, and counts and logs them all. Call it once the
  // client has its answer or has gone, so that the client does not wait for this work. It does not
  // throw.
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  // Calls `take` once for each unfinished reply, with the time that it may wait for an event. Only
  // the first reply may wait, and only if the others had no event. Returns false once all replies
  // have ended, or the client has hung up.
  bool poll_replies(const ClientConnection& client,
                    const std::function<bool(OpenReply&, std::chrono::milliseconds)>& take);

  RequestContext call_;
  bool streams_;
  std::list<OpenReply> replies_;
  Clock::time_point next_check_;
};

}  // namespace reprise::server
