// The events that the router writes itself, in the protocol of a request's path.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/errors.h"
#include "server/protocol/opened_stream.h"

namespace reprise::server {

// The last event of a stream that has failed. `refusal` is the body of an error for that path.
std::string failure_event(const std::string& path, const Json& refusal);
Json refusal_for(const std::string& path, const Failure& failure);

// A stream whose request waits for its model. Its heartbeats are real events with nothing in them,
// since agents hang up on a stream that has only SSE comments. For one thread.
class WaitingStream {
 public:
  // Empty unless the request asks for a stream.
  static std::optional<WaitingStream> of(const std::string& path, std::string_view body);

  // Whether its clients recognise an overflow only by status 400, which a heartbeat rules out.
  bool overflow_needs_status() const { return protocol_ != Protocol::kResponses; }

  std::string heartbeat();
  std::string failure_events(const Json& refusal);
  const OpenedStream& opened() const { return opened_; }

 private:
  enum class Protocol : std::uint8_t { kLlama, kCompletion, kChat, kResponses, kMessages };

  WaitingStream(Protocol protocol, std::string path, std::string_view body);

  std::string chunk(const char* object, Json choice) const;
  std::string response_event(const char* what, const Json& error = nullptr);
  std::string message_events();

  Protocol protocol_;
  std::string path_;
  std::string model_;
  OpenedStream opened_;
};

}  // namespace reprise::server
