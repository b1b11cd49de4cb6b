// Stores the responses of /v1/responses, and serves the requests that refer to them. These
// functions may block on the disk, so they run on the connection's thread.
#pragma once

#include <string>
#include <vector>

#include "server/request_context.h"

namespace httplib {
struct Request;
}

namespace reprise::server {

// Returns a copy of the request with its whole conversation in `input`. The items of
// `previous_response_id` come first, and each item reference is replaced by the stored item. Throws
// kInvalid for an unknown id.
RequestContext with_stored_items(RequestContext call);

// Stores `response` and its request's input. `call` must come from with_stored_items(). Erasing
// `conversation` will erase the response too. Returns false if it is too large to store.
bool store_response(const RequestContext& call, Key conversation, Json response);

// A GET or DELETE route for one stored response. It needs no model, so a router can answer it too.
// `run` throws NotFound for an unknown id.
struct StoredResponseRoute {
  bool deletes = false;
  std::string path;
  Json (*run)(storage::ResponseStore& store, Scope scope, const httplib::Request& request);
};
std::vector<StoredResponseRoute> stored_response_routes();

}  // namespace reprise::server
