// The steps between finding a model's files and serving it: set up the devices, decide how much of
// the model and the context goes on each, and test that they compute correctly. The server and
// `reprise check` call these in the order below, on the main thread.
#pragma once

#include "cli/args/settings.h"
#include "cli/model_source.h"

namespace reprise::cli {

// Chooses the CPU kernels and the NUMA mode, connects to --rpc servers, and logs the devices. Call
// it once, before anything else initialises libllama. Throws an Error if --rpc fails.
void open_devices(const Settings& settings, const ModelSource& source);

// Returns the settings with which to load `source`. It fills in the file paths and the kind of
// draft. Where no flag has set them, it also chooses the context, the GPU layers, the micro-batch
// and whether weights in RAM are pinned, and logs those choices. Throws an Error if the model
// cannot be loaded.
Settings place_model(Settings settings, const ModelSource& source);

// Runs the self-test, which compares each device with ggml's reference, unless --no-self-test is
// given. Throws an Error if a GPU fails. A CPU kernel that fails is replaced by ggml's, and is only
// logged.
void require_working_devices(const Settings& settings, const engine::Model& model);

}  // namespace reprise::cli
