#pragma once

#include <format>
#include <sstream>
#include <string>

namespace reprise::server {

// How long a request waited in the router for its model to be loaded. The router sends this in a
// header, so that the model's server can include it in the request's times.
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
