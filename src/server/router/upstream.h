// Forwards a client's request from the router to a model's server, and the response back. These
// functions run on the connection's thread.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "server/limits/request_memory.h"
#include "server/router/model_pool.h"
#include "server/router/waiting_stream.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

// Forwards the request, and fills in `response` with the model's. A stream or a large body is
// relayed piece by piece. If the client hangs up, so does the router. `lease` keeps the model
// loaded until it has answered. Throws kUnavailable if the model's process does not answer.
void forward(const std::string& socket, const httplib::Request& request, std::string body,
             httplib::Response& response, std::shared_ptr<ModelPool::Lease> lease = {});

// Forwards a GET, and returns the body of the response. Returns "" unless it arrives whole with
// status 200.
std::string fetch_answer(const std::string& socket, const httplib::Request& request,
                         const httplib::Response& response);

// Logs a request whose client hung up while it was still waiting for its model.
void log_given_up(const ModelPool::Lease& lease, const httplib::Request& request,
                  const httplib::Response& response);

// A streamed request whose model is not loaded yet.
struct WaitingRequest {
  std::shared_ptr<ModelPool::Lease> lease;
  WaitingStream stream;
  std::chrono::seconds heartbeat;
  std::string body;
  std::shared_ptr<RequestMemory> memory;  // holds the body's share of the memory budget
};

// Answers at once with status 200, and sends heartbeats until the model is loaded. Then it forwards
// the request, and relays the stream. Any failure becomes the stream's last event.
void forward_when_loaded(WaitingRequest waiting, const httplib::Request& request,
                         httplib::Response& response);

}  // namespace reprise::server
