// The server-sent events that the router makes itself, in the protocol of the request's path.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/errors.h"
#include "server/protocol/opened_stream.h"

namespace reprise::server {

// Returns the event that ends a failed stream. `refusal` is an error body in that path's protocol,
// such as refusal_for() returns.
std::string failure_event(const std::string& path, const Json& refusal);
Json refusal_for(const std::string& path, const Failure& failure);

// Makes the heartbeats of a streamed request that waits for its model to load. They are real events
// with empty content, since agents hang up on a stream that has only SSE comments. The waiting
// request owns it, and uses it on the connection's thread.
class WaitingStream {
 public:
  // Returns nothing unless the request asks for a stream, on a route that generates text.
  static std::optional<WaitingStream> of(const std::string& path, std::string_view body);

  // Whether this protocol's clients recognise a context overflow only by status 400. The first
  // heartbeat rules that status out.
  bool overflow_needs_status() const { return protocol_ != Protocol::kResponses; }

  std::string heartbeat();
  std::string failure_events(const Json& refusal);
  // What the model's server must know to continue this stream.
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
