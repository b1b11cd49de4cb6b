// Options as libllama takes them. Only this folder's source files include it.
#pragma once

#include <llama.h>

#include "engine/options.h"

namespace reprise::engine {

// `sequences` counts scratch too. Throws kInvalid for a value that libllama does not know.
llama_context_params context_params(const EngineOptions& options, int sequences);

}  // namespace reprise::engine
