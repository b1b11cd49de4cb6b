#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "server/protocol/open_reply.h"

namespace reprise::server {

struct ClientConnection {
  std::function<bool()> hung_up;
  std::function<bool(const std::string& events)> send;  // false if it failed; only for a stream
};

// Carries a request's replies from the scheduler to its client, on the client's thread. Destroying
// it stops the work and logs the request, so destroy it once the client has its answer.
class ResponseStream {
 public:
  // Submits them, and throws what that throws. The call's body says whether to stream.
  ResponseStream(RequestContext call, std::vector<Submission> submissions);

  bool streams() const { return streams_; }

  // Each returns when the replies end or the client hangs up, and throws the Error that ended one
  // of them. collect() then has the document, or nothing.
  void stream(const ClientConnection& client);
  std::optional<std::string> collect(const ClientConnection& client);

  // The end of a stream that stream() has thrown out of.
  std::string error_events(const Failure& failure) {
    return replies_.front().writer().error_events(failure);
  }

  // Cancels the replies that are still running, and counts and logs them all. Call it once the
  // client has its answer or has gone, so that the client does not wait for this work. It does not
  // throw.
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  // Has `take` ask each open reply for its next event, and wait a little for the first's if the
  // others have none. Returns false once all have ended, or the client has hung up.
  bool poll_replies(const ClientConnection& client,
                    const std::function<bool(OpenReply&, std::chrono::milliseconds)>& take);

  RequestContext call_;
  bool streams_;
  std::list<OpenReply> replies_;
  Clock::time_point next_check_;
};

}  // namespace reprise::server
