#include "server/http/auth_http.h"

#include <httplib.h>

#include <algorithm>
#include <cctype>
#include <format>
#include <optional>
#include <string>

#include "server/http/client_label.h"
#include "server/http/exchange.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

constexpr const char* kCallerEntry = "caller";

// Builds the 403 for a Host or an Origin that is not allowed. The message suggests a flag to paste.
// The header's value is untrusted, so it is included only if a shell would take it as one plain
// word.
Failure refuse_site(const char* header, const std::string& value, const char* flag) {
  constexpr std::size_t kLongestName = 100;
  const bool is_plain =
      value.size() <= kLongestName && std::ranges::all_of(value, [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view(":/._-[]").find(c) != std::string_view::npos;
      });
  std::string message = std::format("this {} is not in {}", header, flag);
  if (value == "null") {
    message = "any site can send the Origin null; serve the page from localhost";
  } else if (is_plain) {
    const char* quote = value.find('[') == std::string::npos ? "" : "'";
    message = std::format("this {0} is not allowed; if you trust it, add {1} {2}{3}{2}", header,
                          flag, quote, value);
  }
  return {.status = httplib::Forbidden_403, .message = message};
}

std::optional<Failure> check_site(const Auth& auth, const httplib::Request& request) {
  const std::string host = request.get_header_value("Host");
  const std::string origin = request.get_header_value("Origin");
  if (!auth.allows_host(host)) return refuse_site("Host", host, "--allowed-hosts");
  if (!auth.allows_origin(origin, host)) return refuse_site("Origin", origin, "--cors-origins");
  return std::nullopt;
}

void answer_preflight(const httplib::Request& request, httplib::Response& response) {
  response.status = httplib::NoContent_204;
  response.set_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
  response.set_header("Access-Control-Allow-Headers",
                      request.get_header_value("Access-Control-Request-Headers"));
  response.set_header("Access-Control-Max-Age", "600");
}

// Identifies the caller, and stores the result in `response` for caller_of(). Returns false if the
// request has no valid key.
bool attach_caller(const Auth& auth, const httplib::Request& request, httplib::Response& response) {
  const Connection connection{.remote = {request.remote_addr, request.remote_port},
                              .local = {request.local_addr, request.local_port},
                              .routed_scope = request.get_header_value(kScopeHeader)};
  const std::optional<Caller> caller = auth.identify(
      request.get_header_value("Authorization"), request.get_header_value("X-Api-Key"), connection);
  if (caller) response.user_data.set(kCallerEntry, *caller);
  return caller.has_value();
}

}  // namespace

const Caller& caller_of(const httplib::Response& response) {
  const auto* caller = response.user_data.get<Caller>(kCallerEntry);
  if (caller == nullptr) throw Error::failed("the request's key was not checked");
  return *caller;
}

bool admit(const Auth& auth, bool needs_key, const httplib::Request& request,
           httplib::Response& response) {
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_header("Vary", "Origin");
  if (const std::optional<Failure> failure = check_site(auth, request)) {
    answer(request, response, *failure);
    return false;
  }
  if (request.has_header("Origin")) {
    response.set_header("Access-Control-Allow-Origin", request.get_header_value("Origin"));
    response.set_header("Access-Control-Allow-Credentials", "true");
  }
  if (request.method == "OPTIONS") {
    answer_preflight(request, response);  // browsers send it without the key
  } else if (needs_key && !attach_caller(auth, request, response)) {
    response.set_header("WWW-Authenticate", "Bearer");
    answer(request, response,
           Failure{.status = httplib::Unauthorized_401, .message = "Invalid API Key"});
  } else if (request.get_header_value_u64("Content-Length") > kMostBodyBytes) {
    response.status = httplib::PayloadTooLarge_413;  // httplib would read the whole body first
  } else if (const std::optional<Failure> failure = check_client_label(request)) {
    answer(request, response, *failure);
  } else {
    return true;
  }
  return false;
}

}  // namespace reprise::server
