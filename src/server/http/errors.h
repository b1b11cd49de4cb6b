// Turns exceptions into HTTP statuses, and into the error bodies of each API.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "server/http/json_text.h"

namespace reprise::server {

// The server's flags or its model rule out this route. It becomes status 501.
struct Unsupported : Error {
  explicit Unsupported(const std::string& message) : Error(Kind::kInvalid, message) {}
};

// The model or response that a path names does not exist. It becomes status 404.
struct NotFound : Error {
  explicit NotFound(const std::string& message) : Error(Kind::kInvalid, message) {}
};

// An error as HTTP reports it.
struct Failure {
  int status = 500;
  std::string message;
  // The request's field that is at fault, or empty.
  std::string field;
  // Set if the prompt does not fit the context.
  std::optional<Error::Overflow> overflow;
};

// The request's body stopped arriving. It becomes status 408.
struct BodyTimeout : Error {
  BodyTimeout() : Error(Kind::kInvalid, "body: did not arrive whole in time") {}
};

// An error that the client expects as stream events under status 200. `events` is the whole body.
struct StreamedError : Error {
  StreamedError(const Error& error, std::string its_events)
      : Error(error), events(std::move(its_events)) {}

  std::string events;
};

Failure to_failure(const std::exception& error);

// Returns the error body in the shape that llama-server and OpenAI share.
Json to_json(const Failure& failure);
std::string to_event(const Failure& failure);

Json to_anthropic_json(const Failure& failure);

}  // namespace reprise::server
