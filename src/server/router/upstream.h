// Passes a client's request on to a model's server, and the answer back.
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

// Makes the model's answer that of `response`, piece by piece if it is a stream or large. A client
// that hangs up is passed on too. Throws kUnavailable if the model's process does not answer.
void forward(const std::string& socket, const httplib::Request& request, std::string body,
             httplib::Response& response, std::shared_ptr<ModelPool::Lease> lease = {});

// The body of the model's answer to a GET. Empty unless it is whole, with status 200.
std::string fetch_answer(const std::string& socket, const httplib::Request& request,
                         const httplib::Response& response);

// For a request whose client has hung up before the turn of `lease` came.
void log_given_up(const ModelPool::Lease& lease, const httplib::Request& request,
                  const httplib::Response& response);

// A streamed request whose model is not loaded yet.
struct WaitingRequest {
  std::shared_ptr<ModelPool::Lease> lease;
  WaitingStream stream;
  std::chrono::seconds heartbeat;
  std::string body;
  std::shared_ptr<RequestMemory> memory;  // that accounts for the body
};

// Answers with status 200 and heartbeats, and goes on as forward() once the model is loaded. Any
// failure is then the stream's last event.
void forward_when_loaded(WaitingRequest waiting, const httplib::Request& request,
                         httplib::Response& response);

}  // namespace reprise::server
