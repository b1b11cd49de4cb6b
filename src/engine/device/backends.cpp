#include "engine/device/backends.h"

#include <llama.h>
#include <src/llama-ext.h>

#include <type_traits>

namespace reprise::engine {
namespace {

std::vector<ggml_backend_dev_t> all_gpus() {
  std::vector<ggml_backend_dev_t> gpus;
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_GPU) gpus.push_back(device);
  }
  return gpus;
}

}  // namespace

std::string features_of(ggml_backend_dev_t device) {
  const auto list = function_of<std::remove_pointer_t<ggml_backend_get_features_t>>(
      device, "ggml_backend_get_features");
  std::string names;
  if (list == nullptr) return names;
  for (const ggml_backend_feature* feature = list(ggml_backend_dev_backend_reg(device));
       feature->name != nullptr; ++feature) {
    names.append(names.empty() ? "" : " ").append(feature->name);
  }
  return names;
}

bool shares_ram(ggml_backend_dev_t device) {
  ggml_backend_dev_props properties{};
  ggml_backend_dev_get_props(device, &properties);
  return properties.type == GGML_BACKEND_DEVICE_TYPE_IGPU || properties.caps.buffer_from_host_ptr;
}

std::vector<ggml_backend_dev_t> gpus_of(const llama_model* model) {
  std::vector<ggml_backend_dev_t> gpus;
  for (int i = 0; i < llama_model_n_devices(model); ++i) {
    gpus.push_back(llama_model_get_device(model, i));
    if (ggml_backend_dev_type(gpus.back()) == GGML_BACKEND_DEVICE_TYPE_META) return all_gpus();
  }
  return gpus;
}

}  // namespace reprise::engine
