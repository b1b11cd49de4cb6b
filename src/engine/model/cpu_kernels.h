// Chooses whether the CPU computes with Reprise's kernels (src/kernels) or with ggml's. The choice
// holds for the whole process, and must not change while a batch runs. Only choose_cpu_kernels()
// may be called before start_library().
#pragma once

#include <string>
#include <string_view>

#include "engine/options.h"

namespace reprise::engine {

// Registers the kernels with ggml's CPU back end. Unless a choice has been made, it chooses the
// fastest that this CPU runs. start_library() calls it.
void start_cpu_kernels();

// Call this after adding a device. With another device the CPU sees only pieces of each graph, so
// the kernels must not skip work that looks unused.
void update_device_count();

// Chooses "auto", "off" or an instruction set. Call it before a model is loaded. Throws an Error
// that lists the choices if this CPU cannot run that one.
void choose_cpu_kernels(std::string_view choice);

// Says which kernels are in use, for the log.
std::string describe_cpu_kernels();

// Whether Reprise's kernels compute attention on the CPU, with these types of KV cache.
bool kernels_attend(const EngineOptions& options);

// Whether ggml should rearrange weights for its kernels. Reprise's read only the file's own
// layout, and leave rearranged weights to ggml.
bool wants_repacked_weights();

}  // namespace reprise::engine
