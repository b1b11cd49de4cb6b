#include "engine/model/weight_params.h"

#include <spdlog/fmt/fmt.h>

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "engine/model/cpu_kernels.h"
#include "engine/model/library.h"

namespace reprise::engine {
namespace {

ggml_backend_buffer_type_t find_buffer(const std::string& name) {
  std::string names;
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_buffer_type_t buffer = ggml_backend_dev_buffer_type(ggml_backend_dev_get(i));
    if (buffer == nullptr) continue;
    if (name == ggml_backend_buft_name(buffer)) return buffer;
    names += fmt::format(" {}", ggml_backend_buft_name(buffer));
  }
  throw Error::invalid("--override-tensor",
                       fmt::format("there is no buffer {:?}, only{}", name, names));
}

// Matches the experts of the first `layers` layers, or of all for a negative count.
std::string experts_pattern(int layers) {
  std::string numbers = layers < 0 ? R"(\d+)" : "0";
  for (int layer = 1; layer < layers; ++layer) numbers += fmt::format("|{}", layer);
  return fmt::format(R"(blk\.({})\.ffn_(gate_up|gate|up|down)_(ch)?exps)", numbers);
}

llama_model_kv_override to_override(const MetadataOverride& given) {
  llama_model_kv_override result{};
  const auto* text = std::get_if<std::string>(&given.value);
  if (given.key.size() >= sizeof result.key ||
      (text != nullptr && text->size() >= sizeof result.val_str)) {
    throw Error::invalid("--override-kv", "a key or a text may have at most 127 bytes");
  }
  given.key.copy(result.key, given.key.size());
  if (text != nullptr) {
    result.tag = LLAMA_KV_OVERRIDE_TYPE_STR;
    result.val_str[text->copy(result.val_str, text->size())] = '\0';
  } else if (const auto* whole = std::get_if<std::int64_t>(&given.value)) {
    result.tag = LLAMA_KV_OVERRIDE_TYPE_INT;
    result.val_i64 = *whole;
  } else if (const auto* number = std::get_if<double>(&given.value)) {
    result.tag = LLAMA_KV_OVERRIDE_TYPE_FLOAT;
    result.val_f64 = *number;
  } else {
    result.tag = LLAMA_KV_OVERRIDE_TYPE_BOOL;
    result.val_bool = std::get<bool>(given.value);
  }
  return result;
}

llama_load_mode load_mode(const Loading& loading) {
  if (loading.direct) return LLAMA_LOAD_MODE_DIRECT_IO;
  const bool maps = loading.maps.value_or(true);
  if (loading.locks) return maps ? LLAMA_LOAD_MODE_MMAP_MLOCK : LLAMA_LOAD_MODE_MLOCK;
  if (!loading.maps) return LLAMA_LOAD_MODE_AUTO;
  return maps ? LLAMA_LOAD_MODE_MMAP : LLAMA_LOAD_MODE_NONE;
}

}  // namespace

ggml_backend_dev_t find_gpu(const std::string& name, const char* flag) {
  ggml_backend_dev_t device = ggml_backend_dev_by_name(name.c_str());
  if (device == nullptr || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU) {
    throw Error::invalid(flag, fmt::format("there is no GPU {:?}; see --list-devices", name));
  }
  return device;
}

WeightParams::WeightParams(const ModelOptions& options, Tensors tensors)
    : shares_(options.tensor_split), experts_(experts_pattern(options.cpu_expert_layers)) {
  constexpr std::array kSplitModes{LLAMA_SPLIT_MODE_NONE, LLAMA_SPLIT_MODE_LAYER,
                                   LLAMA_SPLIT_MODE_ROW, LLAMA_SPLIT_MODE_TENSOR};
  start_library();
  fill_arrays(options);
  if (options.devices) params.devices = devices_.data();
  if (!options.tensor_split.empty()) params.tensor_split = shares_.data();
  if (tensors_.size() > 1) params.tensor_buft_overrides = tensors_.data();
  if (metadata_.size() > 1) params.kv_overrides = metadata_.data();
  params.n_gpu_layers = options.gpu_layers;
  // With nothing to split over, libllama would refuse the main GPU's number.
  if (options.devices ? !options.devices->empty() : has_gpu()) {
    params.split_mode = kSplitModes.at(static_cast<std::size_t>(options.split_mode));
  }
  params.main_gpu = options.main_gpu;
  params.use_extra_bufts = options.repacks && wants_repacked_weights();
  params.no_host = !options.host_buffers;
  params.no_alloc = tensors == Tensors::kPlanned;
  params.check_tensors = options.checks_tensors && !params.no_alloc;
  params.load_mode = params.no_alloc ? LLAMA_LOAD_MODE_NONE : load_mode(options.loading);
  if (options.reads_lazily)
    params.lazy_mode = *options.reads_lazily ? LLAMA_LAZY_MODE_ON : LLAMA_LAZY_MODE_OFF;
  params.load_mtp = options.loads_mtp;
}

// Each array ends with the null entry, or has the fixed length, that libllama expects.
void WeightParams::fill_arrays(const ModelOptions& options) {
  for (const std::string& name : options.devices.value_or(std::vector<std::string>{})) {
    devices_.push_back(find_gpu(name, "--device"));
  }
  devices_.push_back(nullptr);

  if (shares_.size() > llama_max_devices()) {
    throw Error::invalid("--tensor-split", "has more shares than libllama has room for devices");
  }
  shares_.resize(llama_max_devices());

  for (const TensorOverride& tensor : options.tensor_overrides) {
    tensors_.push_back({tensor.pattern.c_str(), find_buffer(tensor.buffer)});
  }
  if (options.cpu_expert_layers != 0) {
    tensors_.push_back({experts_.c_str(), ggml_backend_cpu_buffer_type()});
  }
  tensors_.push_back({});

  for (const MetadataOverride& given : options.metadata_overrides) {
    metadata_.push_back(to_override(given));
  }
  metadata_.push_back({});
}

}  // namespace reprise::engine
