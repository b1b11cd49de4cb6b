// Queries about ggml's devices. Only the engine's source files include this. Call start_library()
// first.
#pragma once

#include <ggml-backend.h>

#include <string>
#include <vector>

struct llama_model;

namespace reprise::engine {

inline ggml_backend_dev_t cpu_device() {
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

// Looks up a function that the device's back end exports by name. Returns null if there is none.
template <typename Function>
Function* function_of(ggml_backend_dev_t device, const char* name) {
  return reinterpret_cast<Function*>(
      ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name));
}

// The features that the device's back end was built with, such as "AVX2 FMA".
std::string features_of(ggml_backend_dev_t device);

// Whether the device's memory is the machine's RAM, as it is for the CPU, an integrated GPU and
// Apple's GPUs.
bool shares_ram(ggml_backend_dev_t device);

// The GPUs that compute for a model. Under tensor parallelism libllama reports one meta device in
// place of several, and then this returns all of the machine's GPUs.
std::vector<ggml_backend_dev_t> gpus_of(const llama_model* model);

}  // namespace reprise::engine
