#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace reprise::cli {

struct HttpRequest {
  std::string url;
  std::string bearer;  // follows a redirect only to the same scheme, host and port
  std::uint64_t offset = 0;
  bool is_direct = false;  // it passes by the proxy that the environment names
  // If set, it is a POST of this. That follows no redirect, and an error's body is received too.
  std::string json;
  std::chrono::seconds longest_stall{60};
  std::function<bool()> is_abandoned;  // asked at least once a second, if set
};

struct HttpResult {
  int status = 0;                       // 0 if there was no answer
  std::string failure;                  // empty on success
  bool range_ignored = false;           // the server cannot start at `offset`; nothing was received
  std::chrono::seconds retry_after{0};  // by Retry-After or RateLimit
  std::string next_page;                // the address in a Link header, or empty
};

// The file of trusted certificates: SSL_CERT_FILE, or else the system's if libcurl's own is
// missing. Empty leaves it to libcurl.
std::string default_authorities();

// A GET that follows redirects, asks a busy server four more times, and gives up on a stalled
// transfer. `receive` gets the body of a successful answer piece by piece. It must not throw, and
// returns false to stop.
HttpResult http_get(const HttpRequest& request, std::function<bool(std::string_view)> receive);

// The same, but it asks once, and may be a POST.
HttpResult http_get_once(const HttpRequest& request, std::function<bool(std::string_view)> receive);

// Percent-encodes a path's segments.
std::string escape_path(std::string_view path);
// The same for one segment, or a value in a query.
std::string escape_value(const std::string& value);

}  // namespace reprise::cli
