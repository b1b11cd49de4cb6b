// Parses the request fields that are common to all routes that generate text.
#pragma once

#include "scheduler/request/request.h"
#include "server/request_context.h"

namespace reprise::server {

// Returns a scheduler request with everything but its prompt. It ignores unknown fields, but
// refuses known ones that are unsupported and would change the reply.
scheduler::Request parse_request(const RequestContext& call);
// Like parse_request(), plus the fields and the JSON schema that only a plain completion takes.
scheduler::Request parse_completion_settings(const RequestContext& call);
// Constrains the reply to the grammar of its tools and schema, and charges the memory for compiling
// that grammar to the request.
void set_constraint(Constraint constraint, const RequestContext& call, scheduler::Request& request);
// Returns the limit on the reply's length, under whichever of its four names the body uses.
Field max_tokens_field(const Field& body);
// Returns the LoRA scales from the field `lora`, or else the server's defaults. Defined in
// llama/adapters.cpp.
scheduler::Scales parse_scales(const RequestContext& call);

// Returns the request's settings as llama-server's `generation_settings`.
Json to_json(const scheduler::Request& request);

}  // namespace reprise::server
