// HTTP requests over the private Unix sockets between the router and the models' processes.
#pragma once

#include <chrono>
#include <string>

#include "server/options.h"

namespace httplib {
class Client;
}

namespace reprise::server {

inline constexpr std::chrono::seconds kModelTimeout{5};

// Returns a client for `socket`. `timeout` applies to each read and write.
httplib::Client client_of(const std::string& socket, std::chrono::seconds timeout);

// Sends a GET, or a POST if there is a `body`, with the first API key in `options`. Each step waits
// up to kModelTimeout. Returns the response's body, or "" on any failure or a status other than
// 200.
std::string socket_request(const std::string& socket, const ServerOptions& options,
                           const char* path, const std::string& body = "");

}  // namespace reprise::server
