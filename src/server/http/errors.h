#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "server/http/json_text.h"

namespace reprise::server {

// A route that the server's flags or its model rule out.
struct Unsupported : Error {
  explicit Unsupported(const std::string& message) : Error(Kind::kInvalid, message) {}
};

// The thing that a path names is not there.
struct NotFound : Error {
  explicit NotFound(const std::string& message) : Error(Kind::kInvalid, message) {}
};

// An error as HTTP reports it.
struct Failure {
  int status = 500;
  std::string message;
  std::string field;
  std::optional<Error::Overflow> overflow;
};

struct BodyTimeout : Error {
  BodyTimeout() : Error(Kind::kInvalid, "body: did not arrive whole in time") {}
};

// A refusal that the client expects as the events of a stream, with status 200.
struct StreamedError : Error {
  StreamedError(const Error& error, std::string its_events)
      : Error(error), events(std::move(its_events)) {}

  std::string events;
};

Failure to_failure(const std::exception& error);

// In the shape that llama-server and OpenAI share.
Json to_json(const Failure& failure);
std::string to_event(const Failure& failure);

Json to_anthropic_json(const Failure& failure);

}  // namespace reprise::server
