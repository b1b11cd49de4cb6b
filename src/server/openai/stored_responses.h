// What /v1/responses keeps, and the requests that refer to it.
#pragma once

#include <string>
#include <vector>

#include "server/request_context.h"

namespace httplib {
struct Request;
}

namespace reprise::server {

// The same request with its whole conversation in `input`: the items of `previous_response_id`
// come first, and each reference is replaced with its item. Throws kInvalid for an unknown id.
RequestContext with_stored_items(RequestContext call);

// Keeps `response` to a request that with_stored_items gave. Returns false if it is too large.
bool store_response(const RequestContext& call, Key conversation, Json response);

// A route that names a response. It needs no model, so a router can answer it too. `run` throws
// NotFound for an unknown id.
struct StoredResponseRoute {
  bool deletes = false;
  std::string path;
  Json (*run)(storage::ResponseStore& store, Scope scope, const httplib::Request& request);
};
std::vector<StoredResponseRoute> stored_response_routes();

}  // namespace reprise::server
