#pragma once

#include "scheduler/request/request.h"
#include "server/request_context.h"

namespace reprise::server {

// The fields that every generating route takes: all of a request but its prompt. Refuses those that
// would change the reply and are not supported, and ignores unknown ones.
scheduler::Request parse_request(const RequestContext& call);
// The same for a completion.
scheduler::Request parse_completion_settings(const RequestContext& call);
// Gives `request` the constraint of its tools and schema, and counts what compiling that takes.
void set_constraint(Constraint constraint, const RequestContext& call, scheduler::Request& request);
// By whichever of its names the body has.
Field max_tokens_field(const Field& body);
// Those of the field `lora`, or else the server's. It is in adapters.cpp.
scheduler::Scales parse_scales(const RequestContext& call);

// llama-server's `generation_settings`.
Json to_json(const scheduler::Request& request);

}  // namespace reprise::server
