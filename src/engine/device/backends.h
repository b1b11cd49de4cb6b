// Questions about ggml's devices. Only the engine's source files include it. The library must have
// been started.
#pragma once

#include <ggml-backend.h>

#include <string>
#include <vector>

struct llama_model;

namespace reprise::engine {

inline ggml_backend_dev_t cpu_device() {
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

// A function that the device's back end offers by name, or null.
template <typename Function>
Function* function_of(ggml_backend_dev_t device, const char* name) {
  return reinterpret_cast<Function*>(
      ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name));
}

// The names of what its back end was built with, such as "AVX2 FMA".
std::string features_of(ggml_backend_dev_t device);

// Whether its memory is the machine's RAM, as the CPU's, an integrated GPU's and Apple's is.
bool shares_ram(ggml_backend_dev_t device);

// The GPUs that compute for a model. Under tensor parallelism libllama shows one device that stands
// for several, and then these are all that the machine has.
std::vector<ggml_backend_dev_t> gpus_of(const llama_model* model);

}  // namespace reprise::engine
