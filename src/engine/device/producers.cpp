#include "engine/device/producers.h"

#include <string_view>

#include "engine/device/backends.h"
#include "engine/model/model.h"
#include "kernels/instruction_sets.h"

namespace reprise::engine {
namespace {

// A server that --rpc names is registered as "RPC[HOST:PORT]".
Producers producer_of(ggml_backend_dev_t gpu) {
  const std::string_view name = ggml_backend_reg_name(ggml_backend_dev_backend_reg(gpu));
  if (name == "CUDA") return producer::kCuda;
  if (name == "MTL") return producer::kMetal;
  if (name == "ROCm") return producer::kRocm;
  if (name == "Vulkan") return producer::kVulkan;
  return name.starts_with("RPC") ? producer::kRpc : producer::kOtherBackEnd;
}

}  // namespace

Producers producers_of(const Model& model) {
  Producers producers = producer::kGgmlCpu;
  if (const kernels::InstructionSet* set = kernels::instruction_set_in_use()) {
    // These are the only two sets. Other processors have no set, and use ggml's
    // kernels.
    producers |= set->name == "avx2" ? producer::kAvx2Kernels : producer::kAvx512Kernels;
  }
  for (ggml_backend_dev_t gpu : gpus_of(model.handle())) producers |= producer_of(gpu);
  return producers;
}

}  // namespace reprise::engine
