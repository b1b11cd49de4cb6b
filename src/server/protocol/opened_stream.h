#pragma once

#include <optional>
#include <sstream>
#include <string>

namespace reprise::server {

// Describes a stream that the router began, with heartbeats, while the model was loading. The
// router sends this in a header, so that the model's server continues the stream instead of
// starting anew.
struct OpenedStream {
  static constexpr const char* kHeader = "X-Opened-Stream";

  std::string id;       // the response's id, which the client has seen
  int events = 0;       // how many events the router has sent
  bool thinks = false;  // for /v1/messages: whether the open block is thinking

  std::string text() const { return id + ' ' + std::to_string(events) + (thinks ? " 1" : " 0"); }

  static std::optional<OpenedStream> parse(const std::string& text) {
    OpenedStream opened;
    if (std::istringstream(text) >> opened.id >> opened.events >> opened.thinks) return opened;
    return std::nullopt;
  }
};

}  // namespace reprise::server
