// Decides where a model runs, with what the flags leave open, and checks that it runs right there.
#pragma once

#include "cli/args/settings.h"
#include "cli/download/model_source.h"

namespace reprise::cli {

// Sets up the devices for this model, and logs them. Call it once, before anything else starts
// libllama. Throws an Error if --rpc fails.
void open_devices(const Settings& settings, const ModelSource& source);

// The settings to load `source` with: its paths, the kind of draft, and a choice for each of the
// context, the layers, the micro-batch and pinning that no flag has made. It logs those choices.
// Throws an Error if the model cannot be loaded.
Settings place_model(Settings settings, const ModelSource& source);

// Runs the self-test, unless a flag skips it. Throws an Error if a GPU fails.
void require_working_devices(const Settings& settings, const engine::Model& model);

}  // namespace reprise::cli
