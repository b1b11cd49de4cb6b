// A blocking HTTP client on libcurl, for downloading models and for the subcommands that talk to a
// server. Each call makes a connection of its own, so any thread may call it. A failed request is
// reported in the result, and does not throw.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace reprise::cli {

struct HttpRequest {
  std::string url;
  // A bearer token. After a redirect it is sent only to the same scheme, host and port.
  std::string bearer;
  std::uint64_t offset = 0;  // the byte to start at, to resume a download
  bool is_direct = false;    // bypass the proxy that the environment names
  // If this is set, the request is a POST with this body, and otherwise a GET. Unlike a GET, a POST
  // follows no redirect, and receives the body of an error too.
  std::string json;
  // The request fails if no byte arrives for this long.
  std::chrono::seconds longest_stall{60};
  // If set, it is called at least once a second, and returning true ends the request.
  std::function<bool()> is_abandoned;
};

struct HttpResult {
  int status = 0;                       // 0 if there was no answer
  std::string failure;                  // empty on success
  bool range_ignored = false;           // the server cannot start at `offset`; nothing was received
  std::chrono::seconds retry_after{0};  // from a Retry-After or RateLimit header
  std::string next_page;                // the rel="next" URL in a Link header, or empty
};

struct HttpAnswer {
  int status = 0;       // 0 if there was no answer
  std::string failure;  // empty on success
  std::string body;     // empty for a GET that failed
};

// Such as "http://127.0.0.1:8080" or "http://[::1]:8080".
std::string server_url(const std::string& host, int port);

// The file of trusted certificates: SSL_CERT_FILE, or else the system's file if libcurl's own is
// missing. An empty result leaves the choice to libcurl.
std::string default_authorities();

// Sends a GET, and passes the body of a successful answer to `receive` piece by piece. `receive`
// must not throw, and returns false to stop the transfer. If the server is busy (429 or 5xx), the
// request is repeated up to four times, with growing pauses.
HttpResult http_get(const HttpRequest& request, std::function<bool(std::string_view)> receive);

// Sends one GET or POST, without retries, and returns the whole answer. A body of more than 16 MiB
// is a failure. If `on_data` is set, it is called with the body so far each time that grows, and it
// must not throw.
HttpAnswer http_call(const HttpRequest& request,
                     const std::function<void(std::string_view)>& on_data = nullptr);

// Percent-encodes each segment of a path, and keeps the slashes between them.
std::string escape_path(std::string_view path);
// Percent-encodes one segment of a path, or a value in a query.
std::string escape_value(const std::string& value);

}  // namespace reprise::cli
