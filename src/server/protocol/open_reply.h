#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "scheduler/request/output_stream.h"
#include "server/explain/explainer.h"
#include "server/protocol/writer.h"
#include "server/request_context.h"

namespace reprise::server {

// What it takes to ask for one reply.
struct Submission {
  scheduler::Request request;
  std::optional<Outline> chat;
  std::unique_ptr<Writer> writer;
};

// Follows one reply's events, and keeps its accounts. Destroying it stops the work and logs it.
class OpenReply {
 public:
  // In one process. Each holds a socket, and the usual limit of 1,024 must leave some for /health.
  static constexpr int kMostOpen = 512;

  // Throws kUnavailable if the queue has no room, as the constructor would after a prompt was made.
  static void require_room(const RequestContext& call);

  // Submits the request, and throws what that throws. `call` must outlive it.
  OpenReply(const RequestContext& call, Submission submission);
  OpenReply(const OpenReply&) = delete;
  OpenReply& operator=(const OpenReply&) = delete;

  // Adds the next event to `output`, and returns whether one came in time. Throws the Error that
  // ended the request, or that the check of its finished text gives.
  bool receive(Output& output, std::chrono::milliseconds timeout);

  // Cancels the request if it is still running, counts and logs it, and notifies the writer. Call
  // it
  // once, after the client has its answer or has gone. A failure is only logged.
  void close();

  bool has_started() const { return slot_.has_value(); }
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
  std::string text_;  // so far, if there is a check
  Explainer explainer_;
  std::optional<ActiveRequests::Registration> registration_;
  std::optional<scheduler::Reply> reply_;

  double rendering_seconds_ = 0;  // from its arrival at this process until the scheduler had it
  std::optional<int> slot_;
  Stopwatch since_first_token_;
  double first_token_seconds_ = 0;  // from the request's arrival
  double logged_seconds_ = 0;       // of the prompt's time, at the last line of progress
  scheduler::Usage usage_;          // so far
  std::optional<ReplyOutcome> outcome_;
};

}  // namespace reprise::server
