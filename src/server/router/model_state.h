// The router's answers to /metrics and /cache/state. They join what it remembers with what a
// model's process says, if there is one, and start none.
#pragma once

#include <span>

#include "server/router/model_pool.h"
#include "server/routes.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

Document metrics_of(std::span<const ModelView> models, const ServerOptions& options,
                    bool is_labelled);

// `totals` and `requests` of the caller, or of its client that the request names, in all `models`.
Json history_of(std::span<const ModelView> models, const httplib::Request& request,
                const httplib::Response& response);

// The model's /cache/state for this caller, but for its history. `name` is the model's public one.
Json state_of(const ModelView& model, const std::string& name, const httplib::Request& request,
              const httplib::Response& response);

}  // namespace reprise::server
