#pragma once

#include "api/call.h"
#include "schedule/request.h"

namespace reprise::api {

// The fields that every generating route takes: all of a request but its prompt. Refuses those that
// would change the reply and are not supported, and ignores unknown ones.
schedule::Request read_request(const Call& call);
// The same for a completion: without its prompt, and with it.
schedule::Request read_completion_settings(const Call& call);
schedule::Request read_completion(const Call& call);
// Those of the field `lora`, or else the server's. It is in adapters.cpp.
schedule::Scales read_scales(const Call& call);

// llama-server's `generation_settings`.
Json to_json(const schedule::Request& request);

}  // namespace reprise::api
