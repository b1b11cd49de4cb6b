#include "engine/speculation/draft_kind.h"

#include <llama.h>
#include <src/llama-ext.h>

#include <algorithm>
#include <array>
#include <format>
#include <span>
#include <string_view>

#include "base/error.h"
#include "engine/model/model_file.h"
#include "engine/model/weights.h"

namespace reprise::engine {
namespace {

constexpr std::string_view kAssistant = "gemma4-assistant";

// The architectures whose MTP layer libllama can run, with one head or with several. It does not
// report this. Other architectures load an MTP layer, but have no graph for it.
constexpr auto kRunOneHead = std::to_array<std::string_view>(
    {"bailingmoe3", "cohere2moe", "deepseek2", "deepseek32", "deepseek4", "glm-dsa", "glm4moe",
     "nemotron_h_moe", "qwen35", "qwen35moe", "qwen3next", "qwen4exp"});
constexpr auto kRunAllHeads = std::to_array<std::string_view>({"hy_v3", "mimo2", "step35"});
// The architectures that can give DFlash the input of any layer. Those of kGiveLastOutput can give
// the last layer's output too.
constexpr auto kGiveLayerInputs = std::to_array<std::string_view>(
    {"bailingmoe3", "gemma4", "gpt-oss", "hunyuan-dense", "hunyuan_vl", "lfm2", "lfm2moe", "llama",
     "minimax-01", "minimax-m2", "muse-glimmer", "nanbeige", "qwen3", "qwen35", "qwen35moe",
     "qwen3moe", "qwen3next"});
constexpr auto kGiveLastOutput =
    std::to_array<std::string_view>({"deepseek4", "mimo2", "nemotron_h", "nemotron_h_moe"});

bool is_one_of(const llama_model* model, std::span<const std::string_view> architectures) {
  return std::ranges::count(architectures, architecture(model)) > 0;
}

bool dflash_matches(const llama_model* target, const llama_model* draft) {
  const bool gives_last = is_one_of(target, kGiveLastOutput);
  const int inputs = llama_model_n_layer(target) + (gives_last ? 1 : 0);
  const std::span layers(llama_model_target_layer_ids(draft),
                         llama_model_target_layer_ids_n(draft));
  const auto tokens_of = [](const llama_model* model) {
    return llama_vocab_n_tokens(llama_model_get_vocab(model));
  };
  return (gives_last || is_one_of(target, kGiveLayerInputs)) && !layers.empty() &&
         std::ranges::all_of(layers, [&](int layer) { return layer >= 0 && layer < inputs; }) &&
         llama_model_n_embd(draft) == llama_model_n_embd(target) &&
         tokens_of(draft) == tokens_of(target);
}

// Gemma 4's assistant attends to the KV of the target's last two layers, so their widths must
// agree.
bool assistant_matches(const llama_model* target, const llama_model* draft) {
  const auto agree_on = [&](const char* key) {
    return metadata(target, std::format("gemma4.attention.{}", key)) ==
           metadata(draft, std::format("{}.attention.{}", kAssistant, key));
  };
  return architecture(target) == "gemma4" && agree_on("key_length") && agree_on("key_length_swa") &&
         llama_model_n_embd_out(draft) == llama_model_n_embd_out(target);
}

}  // namespace

std::optional<DraftKind> kind_of_file(const std::filesystem::path& file, DraftKind asked) {
  const ModelFile header(file);
  if (header.architecture == "eagle3" || header.has_tensor("markov_w1")) return std::nullopt;
  if (header.architecture == "dflash") return DraftKind::kDflash;
  if (header.architecture == kAssistant || header.has_only_an_mtp_layer()) return DraftKind::kMtp;
  return asked;
}

ModelOptions draft_model_options(const ModelOptions& target, const DraftOptions& draft) {
  ModelOptions options{.path = draft.model,
                       .gpu_layers = draft.gpu_layers,
                       .devices = draft.devices,
                       .loading = target.loading,
                       .repacks = target.repacks,
                       .host_buffers = target.host_buffers,
                       .loads_mtp = draft.kind == DraftKind::kMtp,
                       .is_draft = true};
  if (draft.devices) return options;
  options.devices = target.devices;
  options.split_mode = target.split_mode;
  options.tensor_split = target.tensor_split;
  options.main_gpu = target.main_gpu;
  return options;
}

ContextRole role_of(DraftKind kind, const llama_model* draft) {
  if (kind == DraftKind::kDflash) return ContextRole::kDflash;
  if (kind != DraftKind::kMtp) return ContextRole::kDraft;
  return architecture(draft) == kAssistant ? ContextRole::kAssistant : ContextRole::kMtp;
}

// A file may declare the layer and leave its tensors out.
bool has_mtp_layer(const llama_model* model, const std::filesystem::path& file) {
  const int heads = llama_model_n_layer_nextn(model);
  const bool runs = (heads == 1 && is_one_of(model, kRunOneHead)) ||
                    (heads > 0 && is_one_of(model, kRunAllHeads));
  return runs && ModelFile(file).has_tensor(
                     std::format("blk.{}.nextn.eh_proj.", llama_model_n_layer(model) + heads - 1));
}

void check_draft_matches(const llama_model* target, const llama_model* draft, DraftKind kind,
                         const std::filesystem::path& draft_file) {
  const auto demand = [](bool holds, const char* flag, const char* problem) {
    if (!holds) throw Error::invalid(flag, problem);
  };
  const ContextRole role = role_of(kind, draft);
  if (role == ContextRole::kDflash) {
    demand(architecture(draft) == "dflash", "--model-draft", "is not a DFlash model");
    demand(dflash_matches(target, draft), "--model-draft", "is a DFlash model for another model");
    demand(llama_vocab_mask(llama_model_get_vocab(draft)) != LLAMA_TOKEN_NULL, "--model-draft",
           "names no mask token");
  } else if (role == ContextRole::kAssistant) {
    demand(assistant_matches(target, draft), "--model-draft", "is the assistant of another model");
  } else if (role == ContextRole::kMtp) {
    demand(has_mtp_layer(draft, draft_file), "--spec-type",
           "this model has no MTP layer: name a file that has it with -md");
    demand(llama_model_n_embd_out(draft) == llama_model_n_embd_out(target) &&
               architecture(draft) == architecture(target),
           "--model-draft", "has the MTP layer of another model");
  }
}

}  // namespace reprise::engine
