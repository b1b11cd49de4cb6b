// The router's responses to /metrics and /cache/state. They combine the router's own records with
// what a model's process reports, if it is running. They never start a process.
#pragma once

#include <span>

#include "server/router/model_pool.h"
#include "server/routes.h"

namespace httplib {
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

// With `is_labelled`, each sample has its model's name as a label.
Document metrics_of(std::span<const ModelView> models, const ServerOptions& options,
                    bool is_labelled);

// Returns the members `totals` and `requests` of /cache/state, for this caller over all `models`.
// The query parameter `client` narrows them to one label.
Json history_of(std::span<const ModelView> models, const httplib::Request& request,
                const httplib::Response& response);

// Returns the model's /cache/state for this caller. The caller must add history_of(), since a
// model's process keeps no history. `name` is the model's public name.
Json state_of(const ModelView& model, const std::string& name, const httplib::Request& request,
              const httplib::Response& response);

}  // namespace reprise::server
