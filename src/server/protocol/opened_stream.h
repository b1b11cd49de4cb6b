#pragma once

#include <optional>
#include <sstream>
#include <string>

namespace reprise::server {

// A stream that the router has begun while the model was loading. The model's server goes on with
// it, and hears of it in a header.
struct OpenedStream {
  static constexpr const char* kHeader = "X-Opened-Stream";

  std::string id;       // of the reply
  int events = 0;       // that were sent
  bool thinks = false;  // in Messages, the open block is thinking and not text

  std::string text() const { return id + ' ' + std::to_string(events) + (thinks ? " 1" : " 0"); }

  static std::optional<OpenedStream> parse(const std::string& text) {
    OpenedStream opened;
    if (std::istringstream(text) >> opened.id >> opened.events >> opened.thinks) return opened;
    return std::nullopt;
  }
};

}  // namespace reprise::server
