#pragma once

#include "api/field.h"
#include "api/server.h"
#include "schedule/request.h"

namespace reprise::api {

// The fields that every generating route takes: all of a request but its prompt. Refuses those that
// would change the reply and are not supported, and ignores unknown ones.
schedule::Request read_request(const Field& body, const Service& service);
// The same for a completion, with its prompt.
schedule::Request read_completion(const Field& body, const Service& service);

// llama-server's `generation_settings`.
Json to_json(const schedule::Request& request);

}  // namespace reprise::api
