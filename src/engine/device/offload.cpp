#include "engine/device/offload.h"

#include <algorithm>
#include <cstdlib>

#include "base/os/system.h"
#include "engine/model/model_file.h"

namespace reprise::engine {
namespace {

constexpr const char* kThresholdVariable = "GGML_OP_OFFLOAD_MIN_BATCH";

}  // namespace

// Uploading a weight over PCIe takes as long as a desktop CPU needs for some tens of products with
// it. An expert is multiplied by only its share of the tokens, so a MoE needs a larger batch. The
// lower bound is above the length of any draft, so that verifying a draft uploads nothing.
void choose_offload_threshold(const ModelFile& model) {
  constexpr std::uint64_t kProductsPerUpload = 16;
  constexpr std::uint64_t kLeast = 64;
  constexpr std::uint64_t kMost = 512;
  const auto tokens = std::clamp(kProductsPerUpload * model.experts_per_use, kLeast, kMost);
  set_variable_if_unset(kThresholdVariable, std::to_string(tokens).c_str());
}

std::string offload_threshold() {
  const char* tokens = std::getenv(kThresholdVariable);
  return tokens != nullptr ? tokens : "";
}

}  // namespace reprise::engine
