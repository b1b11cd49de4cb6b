#pragma once

#include <format>
#include <sstream>
#include <string>

namespace reprise::server {

// How long a request waited in the router for its model, whose server hears of it in a header.
struct RouterWait {
  static constexpr const char* kHeader = "X-Reprise-Waited";

  double seconds = 0;
  std::string reason;  // "swap", "wake" or "load". Empty if it did not wait

  std::string text() const { return std::format("{:.6f} {}", seconds, reason); }

  static RouterWait parse(const std::string& text) {
    RouterWait wait;
    std::istringstream(text) >> wait.seconds >> wait.reason;
    return wait;
  }
};

}  // namespace reprise::server
