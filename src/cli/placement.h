#pragma once

#include "cli/args/settings.h"
#include "cli/download/model_source.h"

namespace reprise::cli {

// Sets up the devices, and logs them. Call it once. Throws an Error if --rpc fails.
void open_devices(const Settings& settings);

// The settings to load `source` with: its paths, what --fit chooses for the flags that are
// unset, and the kind of draft. Throws an Error if the model cannot be loaded.
Settings place_model(Settings settings, const ModelSource& source);

}  // namespace reprise::cli
