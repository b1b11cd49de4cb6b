// Builds fill-in-the-middle (FIM) prompts, which editors use for code completion.
#pragma once

#include "scheduler/request/request.h"
#include "server/request_context.h"

namespace reprise::server {

// Sets the prompt and the checkpoint boundaries of `request` from the body of /infill. The code is
// cut to fit, and the request may update the server's EditorMemory. Throws Unsupported if the model
// has no FIM tokens.
void parse_infill_prompt(const RequestContext& call, scheduler::Request& request);

// Returns the FIM prompt for a completion that has a `suffix`. Neither text is cut. Throws kInvalid
// if the model has no FIM tokens.
Tokens prompt_around(const engine::Vocabulary& vocabulary, const Field& prefix,
                     const Field& suffix);

}  // namespace reprise::server
