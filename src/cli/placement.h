#pragma once

#include "cli/model_source.h"
#include "cli/settings.h"

namespace reprise::cli {

// Sets up the devices, and returns the settings to load `source` with: its paths, and what --fit
// chooses for the flags that are unset. Call it once. Throws an Error if --rpc fails.
Settings place_model(Settings settings, const ModelSource& source);

}  // namespace reprise::cli
