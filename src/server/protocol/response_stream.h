#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "scheduler/request/output_stream.h"
#include "server/explain/explainer.h"
#include "server/protocol/writer.h"
#include "server/request_context.h"

namespace reprise::server {

struct Client {
  std::function<bool()> hung_up;
  std::function<bool(const std::string& events)> send;  // false if it failed; only for a stream
};

// Carries one reply from the scheduler to a client, on the client's thread. Destroying it stops the
// work and logs the request, so destroy it once the client has its answer.
class ResponseStream {
 public:
  // In one process. Each holds a socket, and the usual limit of 1,024 must leave some for /health.
  static constexpr int kMostOpen = 512;

  // Throws kUnavailable if the queue has no room, as the constructor would after a prompt was made.
  static void require_room(const RequestContext& call);

  // Submits `request`, and throws what that throws. The call's body says whether to stream.
  ResponseStream(const RequestContext& call, scheduler::Request request,
                 std::optional<Outline> chat, std::unique_ptr<Writer> writer);
  ~ResponseStream();

  bool streams() const { return streams_; }

  // Each returns when the reply ends or the client hangs up, and throws the Error that ended the
  // request. collect() then has the document, or nothing.
  void stream(const Client& client);
  std::optional<std::string> collect(const Client& client);

  // The end of a stream that stream() has thrown out of.
  std::string error_events(const Failure& failure) { return writer_->error_events(failure); }

 private:
  using Clock = std::chrono::steady_clock;

  // Adds the next event to `output`, if one comes soon. Returns false if the client has hung up.
  bool receive(const Client& client, Output& output);
  void take(scheduler::Event event, Output& output);
  void log_progress(const scheduler::Progress& progress);
  void record(const Explanation& cache);
  void close();

  Quota::Share place_;  // one of kMostOpen
  RequestContext call_;
  bool streams_;
  bool shows_progress_;
  Position prompt_size_;
  std::unique_ptr<Writer> writer_;
  Explainer explainer_;
  std::optional<scheduler::Reply> reply_;

  Clock::time_point next_check_;
  Clock::time_point first_token_;
  double first_token_seconds_ = 0;  // from the request's arrival
  double logged_seconds_ = 0;       // of the prompt's time, at the last line of progress
  bool has_started_ = false;
  scheduler::Usage usage_;  // so far
  std::optional<Outcome> finished_;
};

}  // namespace reprise::server
