#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Checks that a model could be loaded, without loading its weights. The router runs this in a child
// process first, so that its other models keep serving during a download, and none is unloaded for
// a model that cannot start.
//
// It downloads the model's files. Throws an Error if a file is missing, truncated or not a GGUF, or
// if a chat template that a flag gave does not compile.
void check_loadable(const Settings& settings);

}  // namespace reprise::cli
