#include "server/http/auth_http.h"

#include <httplib.h>

#include <format>
#include <optional>
#include <string>

#include "server/http/exchange.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

constexpr const char* kCallerEntry = "caller";

std::optional<Failure> check_site(const Auth& auth, const httplib::Request& request) {
  const std::string host = request.get_header_value("Host");
  const std::string origin = request.get_header_value("Origin");
  if (!auth.allows_host(host)) {
    return Failure{.status = httplib::Forbidden_403,
                   .message = std::format("the Host {:.200} is not in --allowed-hosts", host)};
  }
  if (auth.allows_origin(origin, host)) return std::nullopt;
  return Failure{.status = httplib::Forbidden_403,
                 .message = std::format("the Origin {:.200} is not in --cors-origins", origin)};
}

void answer_preflight(const httplib::Request& request, httplib::Response& response) {
  response.status = httplib::NoContent_204;
  response.set_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
  response.set_header("Access-Control-Allow-Headers",
                      request.get_header_value("Access-Control-Request-Headers"));
  response.set_header("Access-Control-Max-Age", "600");
}

// The route finds the caller in `response`.
bool identify(const Auth& auth, const httplib::Request& request, httplib::Response& response) {
  const std::optional<Caller> caller = auth.identify(request.get_header_value("Authorization"),
                                                     request.get_header_value("X-Api-Key"));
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
  } else if (needs_key && !identify(auth, request, response)) {
    response.set_header("WWW-Authenticate", "Bearer");
    answer(request, response,
           Failure{.status = httplib::Unauthorized_401, .message = "Invalid API Key"});
  } else if (request.get_header_value_u64("Content-Length") > kMostBodyBytes) {
    response.status = httplib::PayloadTooLarge_413;  // httplib would first read all of it
  } else {
    return true;
  }
  return false;
}

}  // namespace reprise::server
