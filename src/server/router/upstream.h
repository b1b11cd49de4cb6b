// The router's requests to a model's server.
#pragma once

#include <memory>
#include <string>

#include "server/options.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

// The body of its answer to the router's own GET, or POST if there is a `body`. Empty unless the
// status is 200.
std::string ask_model(const std::string& socket, const ServerOptions& options, const char* path,
                      const std::string& body = "");

// Sends a client's request on, and makes the answer that of `response`, event by event if it is a
// stream. A client that hangs up is passed on too. `hold` lives until the answer has been sent.
// Throws kUnavailable if the model's process does not answer.
void forward(const std::string& socket, const httplib::Request& request, std::string body,
             httplib::Response& response, std::shared_ptr<void> hold = {});

}  // namespace reprise::server
