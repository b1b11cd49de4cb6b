// The table of a model's POST routes, which its server answers and a router passes on.
#pragma once

#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "server/http/exchange.h"

namespace reprise::server {

Body empty_body();

struct PostRoute {
  using RouteResult = std::variant<Json, Document, std::unique_ptr<ResponseStream>>;

  std::vector<const char*> paths;
  std::function<RouteResult(const RequestContext&, const httplib::Request&)> run;
  Body (*normalize_body)(const Body&);  // makes an object of the body, which may be null
};

std::vector<PostRoute> post_routes();

}  // namespace reprise::server
