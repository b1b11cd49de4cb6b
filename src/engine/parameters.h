// Converts EngineOptions to libllama's parameters. Only the engine's source files include this.
#pragma once

#include <llama.h>

#include "engine/options.h"

namespace reprise::engine {

// `sequences` includes the scratch sequence, if there is one. Throws a kInvalid Error for a type of
// KV cache that libllama does not know.
llama_context_params context_params(const EngineOptions& options, int sequences);

}  // namespace reprise::engine
