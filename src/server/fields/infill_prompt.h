// Prompts for filling in the middle of a file.
#pragma once

#include "scheduler/request/request.h"
#include "server/request_context.h"

namespace reprise::server {

// Gives `request` the prompt of llama-server's /infill. Throws Unsupported if the model cannot.
void parse_infill_prompt(const RequestContext& call, scheduler::Request& request);

// The same for a completion with a `suffix`, with all of both texts.
Tokens prompt_around(const engine::Vocabulary& vocabulary, const Field& prefix,
                     const Field& suffix);

}  // namespace reprise::server
