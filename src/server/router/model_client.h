// The router's own requests to a model's server. Each waits for at most kModelTimeout.
#pragma once

#include <chrono>
#include <string>

#include "server/options.h"

namespace httplib {
class Client;
}

namespace reprise::server {

inline constexpr std::chrono::seconds kModelTimeout{5};

httplib::Client client_of(const std::string& socket, std::chrono::seconds timeout);

// The body of its answer to a GET, or to a POST if there is a `body`. Empty unless the status is
// 200.
std::string socket_request(const std::string& socket, const ServerOptions& options,
                           const char* path, const std::string& body = "");

}  // namespace reprise::server
