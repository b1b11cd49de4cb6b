#include "engine/device/test_cases.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <fstream>
#include <map>
#include <memory>

#include "engine/model/model.h"
#include "engine/model/model_file.h"
#include "engine/model/weights.h"
#include "engine/parameters.h"

namespace reprise::engine {
namespace {

using Count = std::int64_t;

// Tokens in a batch: a decode step, a draft, a short append and a prompt.
constexpr std::array<Count, 4> kTestedBatches{1, 5, 24, 100};
constexpr Count kTestedDepth = 512;
constexpr Count kTestedRows = 128;
constexpr Count kTestedExperts = 4;

// Returns quantised blocks from the middle of the model's own tensor, because quantising noise
// takes seconds for some types. The result is empty for floats, and if the file cannot be read.
std::vector<std::byte> sample_blocks(const TensorInFile& tensor) {
  const auto type = static_cast<ggml_type>(tensor.type);
  if (!ggml_is_quantized(type)) return {};
  const std::uint64_t wanted = ggml_row_size(type, kTestedDepth) * kTestedRows * kTestedExperts;
  std::vector<std::byte> blocks(std::min(wanted, tensor.bytes));
  const std::uint64_t skipped = (tensor.bytes - blocks.size()) / 2 / ggml_type_size(type);
  std::ifstream in(tensor.file, std::ios::binary);
  in.seekg(static_cast<std::streamoff>(tensor.offset + (skipped * ggml_type_size(type))));
  if (!in.read(reinterpret_cast<char*>(blocks.data()), std::ssize(blocks))) blocks.clear();
  return blocks;
}

// Each token chooses two different experts.
ggml_tensor* expert_choices(TestGraph& graph, Count tokens) {
  constexpr std::array<std::int32_t, 10> kChoices{0, 2, 3, 1, 1, 0, 2, 3, 0, 3};
  return graph.input(GGML_TYPE_I32, {2, tokens}, std::as_bytes(std::span(kChoices)));
}

void add_products(const TensorInFile& tensor, std::vector<TestCase>& cases) {
  const auto type = static_cast<ggml_type>(tensor.type);
  const auto blocks = std::make_shared<std::vector<std::byte>>(sample_blocks(tensor));
  const bool is_float = type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
  if (blocks->empty() && !is_float) return;
  const Count experts = tensor.holds_experts() ? kTestedExperts : 1;
  for (const Count tokens : kTestedBatches) {
    const auto build = [=](TestGraph& graph) {
      ggml_tensor* weights = is_float
                                 ? graph.noise(type, {kTestedDepth, kTestedRows, experts})
                                 : graph.input(type, {kTestedDepth, kTestedRows, experts}, *blocks);
      ggml_tensor* input = graph.noise(GGML_TYPE_F32, {kTestedDepth, tokens});
      if (experts == 1) return ggml_mul_mat(graph.context(), weights, input);
      input = ggml_reshape_3d(graph.context(), input, kTestedDepth, 1, tokens);
      return ggml_mul_mat_id(graph.context(), weights, input, expert_choices(graph, tokens));
    };
    cases.push_back({std::format("a product of {} {} with {} tokens", ggml_type_name(type),
                                 experts == 1 ? "weights" : "experts", tokens),
                     build, type == GGML_TYPE_MXFP4 || type == GGML_TYPE_NVFP4});
  }
}

// The largest tensor of each type, for experts and for other weights.
std::vector<TensorInFile> tensors_to_test(const ModelFile& file) {
  std::map<std::pair<int, bool>, TensorInFile> largest;
  for (const TensorInFile& tensor : file.tensors) {
    TensorInFile& known = largest[{tensor.type, tensor.holds_experts()}];
    if (tensor.bytes > known.bytes) known = tensor;
  }
  std::vector<TensorInFile> tensors;
  tensors.reserve(largest.size());
  for (auto& [kind, tensor] : largest) tensors.push_back(std::move(tensor));
  return tensors;
}

// The model's head width if every back end supports that, and otherwise 128. An --rpc device cannot
// report which widths it lacks.
Count tested_head_width(const Model& model) {
  const std::string key = architecture(model.handle()) + ".attention.key_length";
  const std::optional<std::string> width = model.metadata(key);
  return width == "64" || width == "256" ? std::stoi(*width) : 128;
}

// The batch's tokens occupy the last cells. Each token sees its own cell and all earlier ones.
ggml_tensor* causal_mask(TestGraph& graph, Count cells, Count tokens) {
  std::vector<ggml_fp16_t> mask(cells * tokens, ggml_fp32_to_fp16(-INFINITY));
  for (Count token = 0; token < tokens; ++token) {
    std::fill_n(&mask[token * cells], cells - tokens + token + 1, ggml_fp32_to_fp16(0));
  }
  return graph.input(GGML_TYPE_F16, {cells, tokens}, std::as_bytes(std::span(mask)));
}

TestCase attention_case(ggml_type keys, ggml_type values, Count width, Count tokens) {
  constexpr Count kCells = 256;
  const auto build = [=](TestGraph& graph) {
    ggml_tensor* query_rows = graph.noise(GGML_TYPE_F32, {width, tokens, 4});
    ggml_tensor* key_rows = graph.noise(keys, {width, kCells, 1});
    ggml_tensor* value_rows = graph.noise(values, {width, kCells, 1});
    ggml_tensor* result = ggml_flash_attn_ext(graph.context(), query_rows, key_rows, value_rows,
                                              causal_mask(graph, kCells, tokens),
                                              1 / std::sqrt(static_cast<float>(width)), 0, 0);
    ggml_prec_set_acc(result, GGML_PREC_F32);
    return result;
  };
  return {std::format("flash attention for {} tokens", tokens), build};
}

// The keys have a small norm, so that the state does not grow from token to token.
TestCase delta_net_case(Count tokens) {
  const auto build = [=](TestGraph& graph) {
    constexpr Count kWidth = 128;
    constexpr Count kHeads = 2;
    const std::array in{graph.noise(GGML_TYPE_F32, {kWidth, kHeads, tokens}),
                        graph.noise(GGML_TYPE_F32, {kWidth, kHeads, tokens}, -0.15F, 0.15F),
                        graph.noise(GGML_TYPE_F32, {kWidth, kHeads, tokens}),
                        graph.noise(GGML_TYPE_F32, {1, kHeads, tokens}, -0.2F, 0),
                        graph.noise(GGML_TYPE_F32, {1, kHeads, tokens}, 0, 1),
                        graph.noise(GGML_TYPE_F32, {kWidth, kWidth, kHeads})};
    return ggml_gated_delta_net(graph.context(), in[0], in[1], in[2], in[3], in[4], in[5], 1);
  };
  return {std::format("the delta net for {} tokens", tokens), build};
}

TestCase convolution_case(Count tokens) {
  const auto build = [=](TestGraph& graph) {
    constexpr Count kTaps = 4;
    constexpr Count kChannels = 256;
    ggml_tensor* history = graph.noise(GGML_TYPE_F32, {kTaps - 1 + tokens, kChannels});
    return ggml_ssm_conv(graph.context(), history, graph.noise(GGML_TYPE_F32, {kTaps, kChannels}));
  };
  return {std::format("a convolution over {} tokens", tokens), build};
}

}  // namespace

// F16 products are always tested, because without flash attention the KV cache is multiplied like
// F16 weights.
std::vector<TestCase> test_cases(const Model& model, const EngineOptions& options) {
  ModelFile file(model.options().path);
  file.tensors.push_back({.type = GGML_TYPE_F16, .bytes = 1});
  std::vector<TestCase> cases;
  for (const TensorInFile& tensor : tensors_to_test(file)) add_products(tensor, cases);
  const llama_context_params params = context_params(options, 1);
  for (const Count tokens : kTestedBatches) {
    if (options.flash_attention != FlashAttention::kOff && model.traits().has_pool) {
      cases.push_back(
          attention_case(params.type_k, params.type_v, tested_head_width(model), tokens));
    }
    if (file.has_tensor(".ssm_conv1d")) cases.push_back(convolution_case(tokens));
    if (file.has_tensor(".ssm_beta") || file.has_tensor(".ssm_ba.")) {
      cases.push_back(delta_net_case(tokens));
    }
  }
  return cases;
}

}  // namespace reprise::engine
