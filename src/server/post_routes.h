// The table of POST routes. A model's server runs them. A router registers the same paths, and
// forwards the requests.
#pragma once

#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "server/http/exchange.h"

namespace reprise::server {

// Returns the JSON object {}, which stands in for a request that has no body.
Body empty_body();

struct PostRoute {
  // JSON, ready-made bytes, or replies that are still being generated.
  using RouteResult = std::variant<Json, Document, std::unique_ptr<ResponseStream>>;

  std::vector<const char*> paths;
  std::function<RouteResult(const RequestContext&, const httplib::Request&)> run;
  // Turns the request's body, which is null if there was none, into the JSON object that `run`
  // expects. Throws kInvalid if the route cannot take that body.
  Body (*normalize_body)(const Body&);
};

std::vector<PostRoute> post_routes();

}  // namespace reprise::server
