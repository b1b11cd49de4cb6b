#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "api/field.h"
#include "api/server.h"
#include "api/writer.h"
#include "schedule/reply.h"

namespace reprise::api {

struct Client {
  std::function<bool()> hung_up;
  std::function<bool(const std::string& events)> send;  // false if it failed; only for a stream
};

// Carries one reply from the scheduler to a client, on the client's thread. Destroying it stops the
// work.
class Relay {
 public:
  // In one process. Each holds a socket, and the usual limit of 1,024 must leave some for /health.
  static constexpr int kMostOpen = 512;

  // Submits `request`, and throws what that throws. `body` says whether to stream.
  Relay(const Service& service, const Field& body, schedule::Request request,
        std::unique_ptr<Writer> writer);

  bool streams() const { return streams_; }

  // Each returns when the reply ends or the client hangs up, and throws the Error that ended the
  // request. collect() then has the document, or nothing.
  void stream(const Client& client);
  std::optional<std::string> collect(const Client& client);

  // The end of a stream that stream() has thrown out of.
  std::string error_events(const Failure& failure) { return writer_->error_events(failure); }

  // Counts and speeds for the log, with none of the text.
  std::string summary() const;

 private:
  using Clock = std::chrono::steady_clock;

  // One of kMostOpen. Throws kUnavailable if none is left.
  struct Place {
    Place();
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();
  };

  // Adds the next event to `output`, if one comes soon. Returns false if the client has hung up.
  bool receive(const Client& client, Output& output);
  void take(schedule::Event event, Output& output);

  Place place_;
  bool streams_;
  bool shows_progress_;
  std::chrono::milliseconds heartbeat_;
  Position prompt_size_;
  std::unique_ptr<Writer> writer_;
  schedule::Reply reply_;

  Clock::time_point next_check_;
  Clock::time_point first_token_;
  schedule::Usage usage_;  // so far
  std::optional<schedule::Finished> finished_;
};

}  // namespace reprise::api
