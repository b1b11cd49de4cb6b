#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "scheduler/request/reply.h"
#include "server/explain/explainer.h"
#include "server/protocol/writer.h"
#include "server/request_context.h"

namespace reprise::server {

// One reply to generate: its request, and the writer that will format it.
struct Submission {
  scheduler::Request request;
  // Empty for a plain completion.
  std::optional<Outline> chat;
  std::unique_ptr<Writer> writer;
};

// One reply, from its submission to the scheduler until it ends. It receives the scheduler's
// events, tracks the usage and time, and reports the reply to the log and the metrics.
//
// ResponseStream owns it, and uses it only on the connection's thread. Destroying it without
// close() cancels the request, but logs nothing.
class OpenReply {
 public:
  // The most open replies in one process. Each holds a socket, and the usual limit of 1,024 open
  // files must leave some for /health.
  static constexpr int kMostOpen = 512;

  // Throws kUnavailable if the queue is full. The constructor checks that too, but this check lets
  // a caller refuse before it spends time on rendering a prompt.
  static void require_room(const RequestContext& call);

  // Submits the request, and throws if the scheduler refuses it. `call` must outlive this.
  OpenReply(const RequestContext& call, Submission submission);
  OpenReply(const OpenReply&) = delete;
  OpenReply& operator=(const OpenReply&) = delete;

  // Waits up to `timeout` for the scheduler's next event, adds it to `output`, and returns whether
  // there was one. Throws the Error that ended the request, or an Error if the finished text fails
  // its constraint's check.
  bool receive(Output& output, std::chrono::milliseconds timeout);

  // Cancels the request if it is still running, counts and logs it, and notifies the writer. Call
  // it once, after the client has its answer or has gone. A failure is only logged.
  void close();

  // Whether the request has left the queue.
  bool has_started() const { return slot_.has_value(); }
  // Empty until the reply has finished.
  const std::optional<ReplyOutcome>& outcome() const { return outcome_; }
  Writer& writer() const { return *writer_; }

 private:
  void apply_event(scheduler::Event event, Output& output);
  void log_progress(const scheduler::Progress& progress);
  TimeAccount time_so_far() const;
  void record(Explanation cache, const TimeAccount& time);
  void stop_and_report();

  Quota::Share queue_share_;  // one of kMostOpen
  const RequestContext& call_;
  std::string id_;
  bool shows_progress_;
  Position prompt_size_;
  std::unique_ptr<Writer> writer_;
  decltype(Constraint::check) check_;
  std::string text_;  // the reply so far; kept only if there is a `check_`
  Explainer explainer_;
  std::optional<ActiveRequests::Registration> registration_;
  std::optional<scheduler::Reply> reply_;

  double rendering_seconds_ = 0;  // from reaching this process to reaching the scheduler
  std::optional<int> slot_;
  Stopwatch since_first_token_;
  double first_token_seconds_ = 0;  // from the request's arrival
  double logged_seconds_ = 0;       // the prefill's time at the last log line of progress
  scheduler::Usage usage_;          // so far
  std::optional<ReplyOutcome> outcome_;
};

}  // namespace reprise::server
