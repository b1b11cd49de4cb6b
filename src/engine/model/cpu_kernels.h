// Whether the CPU computes with Reprise's kernels or with ggml's. It holds for the whole process.
#pragma once

#include <string>
#include <string_view>

#include "engine/options.h"

namespace reprise::engine {

// Offers the kernels to ggml's CPU back end, and chooses the fastest that this CPU runs.
// start_library() calls it.
void start_cpu_kernels();

// Call it after adding a device. Beside one, the CPU sees only pieces of each graph.
void update_device_count();

// Chooses "auto", "off" or an instruction set. Call it before a model is loaded. Throws an Error
// that lists the choices if this CPU cannot run that one.
void choose_cpu_kernels(std::string_view choice);

// Which are in use, for the log.
std::string describe_cpu_kernels();

// Whether Reprise's kernels compute attention on the CPU, with these types of KV cache.
bool kernels_attend(const EngineOptions& options);

// Whether ggml should rearrange weights for its kernels. Reprise's read only the file's own
// layout, and leave rearranged weights to ggml.
bool wants_repacked_weights();

}  // namespace reprise::engine
