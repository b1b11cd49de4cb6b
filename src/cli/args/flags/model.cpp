// The rows of the flag table (see flags.h) for the model's files, how they are loaded, and the
// devices that they go on.
#include <algorithm>
#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "cli/args/flags.h"
#include "cli/args/settings.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

// Caps a count of layers. It is more than libllama allows a model, so it means all of them.
constexpr int kMostLayers = 1000;

void set_alias(Settings& settings, Text value) {
  settings.aliases = to_list(value);
  settings.alias = settings.aliases.empty() ? "" : settings.aliases.front();
}

engine::MetadataOverride to_metadata_override(Text text) {
  const auto [key, typed] = split_at(text, text.find('='), "KEY=TYPE:VALUE");
  const auto [type, value] = split_at(typed, typed.find(':'), "TYPE:VALUE");
  const std::string name(key);
  if (type == "int") return {name, std::int64_t{to_int(value)}};
  if (type == "float") return {name, double{to_float(value)}};
  if (type == "bool") return {name, to_bool(value)};
  if (type == "str") return {name, std::string(value)};
  throw expected("the type int, float, bool or str", type);
}

void add_metadata_overrides(Settings& settings, Text value) {
  for (const std::string& item : to_list(value)) {
    settings.model.metadata_overrides.push_back(to_metadata_override(item));
  }
}

void set_load_mode(Settings& settings, Text value) {
  settings.model.loading = to_choice<engine::Loading>(value, {{"auto", {}},
                                                              {"none", {.maps = false}},
                                                              {"mmap", {.maps = true}},
                                                              {"mlock", {false, true}},
                                                              {"mmap+mlock", {true, true}},
                                                              {"dio", {.direct = true}}});
}

// Keeps the dense feed-forward weights of the first N layers in RAM, as an -ot for each layer
// would.
void keep_dense_in_ram(Settings& settings, Text value) {
  for (int layer = 0; layer < std::min(to_int(value, 0), kMostLayers); ++layer) {
    settings.model.tensor_overrides.push_back(
        {R"(blk\.)" + std::to_string(layer) + R"(\.ffn_(up|down|gate)\.)", "CPU"});
  }
}

void add_adapters(Settings& settings, Text value) {
  for (const std::string& path : to_list(value)) settings.model.adapters.push_back({to_path(path)});
}

void add_scaled_adapters(Settings& settings, Text value) {
  for (const std::string& item : to_list(value)) {
    const auto [path, scale] = split_at(item, item.rfind(':'), "FILE:SCALE");
    settings.model.adapters.push_back({to_path(path), to_float(scale)});
  }
}

// 0 and -1 leave the limit to the projector.
std::optional<int> to_image_tokens(Text value) {
  const int tokens = to_tokens(value, -1);
  return tokens > 0 ? std::optional(tokens) : std::nullopt;
}

void set_split_mode(Settings& settings, Text value) {
  using enum engine::SplitMode;
  settings.model.split_mode = to_choice<engine::SplitMode>(
      value, {{"none", kNone}, {"layer", kLayer}, {"row", kRow}, {"tensor", kTensor}});
}

// Splits a list that has an item for each device, with commas or slashes between the items.
std::vector<std::string> per_device(Text value) {
  std::string text(value);
  std::ranges::replace(text, '/', ',');
  return split(text, ',');
}

std::vector<float> to_amounts(Text value) {
  std::vector<float> amounts;
  for (const std::string& item : per_device(value)) amounts.push_back(to_float(item));
  if (amounts.empty() || std::ranges::min(amounts) < 0) throw expected("numbers from 0 up", value);
  return amounts;
}

void set_fit_margins(Settings& settings, Text value) {
  settings.fit.margins.clear();
  for (const std::string& item : per_device(value))
    settings.fit.margins.push_back(to_bytes(item, kMiB));
  if (settings.fit.margins.empty()) throw expected("a size for each device", value);
}

void add_tensor_overrides(Settings& settings, Text value) {
  for (const std::string& item : to_list(value)) {
    const auto [pattern, buffer] = split_at(item, item.rfind('='), "PATTERN=BUFFER");
    settings.model.tensor_overrides.push_back({std::string(pattern), std::string(buffer)});
  }
}

void set_numa(Settings& settings, Text value) {
  using enum engine::Numa;
  settings.numa = to_choice<engine::Numa>(
      value, {{"distribute", kDistribute}, {"isolate", kIsolate}, {"numactl", kNumactl}});
}

// Applies one of llama-server's --fim-* presets for llama.vim and llama.vscode. `model` and `draft`
// name repositories of ggml-org on Hugging Face. Later flags override the preset.
void apply_editor_preset(Settings& settings, Text model, Text draft = "") {
  constexpr int kEditorsPort = 8012;
  constexpr int kEditorsBatch = 1024;
  const auto on_hub = [](Text name) {
    return HubModel{"ggml-org/" + std::string(name) + "-Q8_0-GGUF", "Q8_0"};
  };
  settings.hub_model = on_hub(model);
  if (!draft.empty()) settings.hub_draft = on_hub(draft);
  settings.server.port = kEditorsPort;
  settings.micro_batch = settings.batch = kEditorsBatch;
  settings.follows_editors = true;
}

constexpr Flag kEditors[] = {
    {"--fim-qwen-1.5b-default", "", "",
     "Qwen2.5-Coder-1.5B in Q8_0, with --port 8012 -b 1024 -ub 1024 --cache-reuse 256",
     [](Settings& s, Text) { apply_editor_preset(s, "Qwen2.5-Coder-1.5B"); }},
    {"--fim-qwen-3b-default", "", "", "the same with Qwen2.5-Coder-3B",
     [](Settings& s, Text) { apply_editor_preset(s, "Qwen2.5-Coder-3B"); }},
    {"--fim-qwen-7b-default", "", "", "the same with Qwen2.5-Coder-7B",
     [](Settings& s, Text) { apply_editor_preset(s, "Qwen2.5-Coder-7B"); }},
    {"--fim-qwen-30b-default", "", "", "the same with Qwen3-Coder-30B-A3B",
     [](Settings& s, Text) { apply_editor_preset(s, "Qwen3-Coder-30B-A3B-Instruct"); }},
    {"--fim-qwen-7b-spec", "", "", "the same with Qwen2.5-Coder-7B, and the 0.5B for drafts",
     [](Settings& s, Text) { apply_editor_preset(s, "Qwen2.5-Coder-7B", "Qwen2.5-Coder-0.5B"); }},
    {"--fim-qwen-14b-spec", "", "", "the same with Qwen2.5-Coder-14B, and the 0.5B for drafts",
     [](Settings& s, Text) { apply_editor_preset(s, "Qwen2.5-Coder-14B", "Qwen2.5-Coder-0.5B"); }},
};

constexpr Flag kModel[] = {
    {"-m, --model", "FILE", "MODEL",
     "a GGUF file, which needs no flag; of a split model, the first",
     [](Settings& s, Text v) { s.model.path = to_path(v); }},
    {"-hf, -hfr, --hf-repo", "OWNER/REPO[:QUANT]", "LLAMA_ARG_HF_REPO", "a GGUF from Hugging Face",
     [](Settings& s, Text v) { s.hub_model = to_hub_model(v); }},
    {"-hff, --hf-file", "FILE", "LLAMA_ARG_HF_FILE", "its file, in place of QUANT",
     [](Settings& s, Text v) { s.hub_file = v; }},
    {"-hft, --hf-token", "TOKEN", "HF_TOKEN",
     "for a gated or private repository (that of `hf auth login`)",
     [](Settings& s, Text v) { s.hub.token = trimmed(v); }, /*harmless=*/"", /*is_secret=*/true},
    {"--offline", "", "OFFLINE, LLAMA_OFFLINE", "use only what is already downloaded",
     [](Settings& s, Text) { s.hub.offline = true; }},
    {"-a, --alias", "NAME,...", "ALIAS", "the model's names in the API", set_alias},
    {"--override-kv", "KEY=TYPE:VALUE,...", "",
     "replace metadata; TYPE is int, float, bool or str; repeat for more", add_metadata_overrides},
    {"--check-tensors", "", "", "refuse weights that are not valid numbers",
     [](Settings& s, Text) { s.model.checks_tensors = true; }},
    {"--mmap | --no-mmap", "", "MMAP",
     "map the file into memory (on, unless weights in RAM can be pinned for a GPU)",
     [](Settings& s, Text v) { s.model.loading.maps = to_bool(v); }},
    {"--mlock", "", "MLOCK", "keep the weights from being swapped out",
     [](Settings& s, Text) { s.model.loading.locks = true; }},
    {"-dio, --direct-io | -ndio, --no-direct-io", "", "DIO", "read past the page cache (off)",
     [](Settings& s, Text v) { s.model.loading.direct = to_bool(v); }},
    {"-lm, --load-mode", "MODE", "LOAD_MODE",
     "those three in one: none, mmap, mlock, mmap+mlock or dio (auto)", set_load_mode},
    {"-lzm, --lazy-mode", "MODE", "LAZY_MODE",
     "read per-layer embeddings from the file on demand: on, off, or auto above 4 GiB (auto)",
     [](Settings& s, Text v) {
       s.model.reads_lazily =
           to_choice<std::optional<bool>>(v, {{"auto", {}}, {"on", true}, {"off", false}});
     }},
    {"--repack | -nr, --no-repack", "", "REPACK",
     "rearrange weights where ggml's CPU kernels multiply them (on)",
     [](Settings& s, Text v) { s.model.repacks = to_bool(v); }},
    {"--kernels", "NAME", "KERNELS",
     "Reprise's CPU kernels: auto, avx512, avx2, or off for ggml's (auto)",
     [](Settings& s, Text v) {
       s.cpu_kernels = to_choice<Text>(
           v, {{"auto", "auto"}, {"avx512", "avx512"}, {"avx2", "avx2"}, {"off", "off"}});
     }},
};

constexpr Flag kAdaptersAndImages[] = {
    {"--lora", "FILE,...", "", "LoRA adapters; repeat for more", add_adapters},
    {"--lora-scaled", "FILE:SCALE,...", "", "the same, each with its scale; repeat for more",
     add_scaled_adapters},
    {"--lora-init-without-apply", "", "", "start with every scale at 0",
     [](Settings& s, Text) { s.applies_adapters = false; }},
    {"-mm, --mmproj", "FILE", "MMPROJ", "a projector, which lets the model see images",
     [](Settings& s, Text v) { s.model.projector.path = to_path(v); }},
    {"--mmproj-auto | --no-mmproj, --no-mmproj-auto", "", "MMPROJ_AUTO",
     "use a projector, and take the one that -hf's repository has (on)",
     [](Settings& s, Text v) { s.uses_projector = to_bool(v); }},
    {"--mmproj-offload | --no-mmproj-offload", "", "MMPROJ_OFFLOAD", "run it on the GPU (on)",
     [](Settings& s, Text v) { s.model.projector.offloads = to_bool(v); }},
    {"-mmdev, --mmproj-device", "DEVICE", "MTMD_BACKEND_DEVICE",
     "that GPU, or none (the model's first)",
     [](Settings& s, Text v) {
       s.model.projector.offloads = v != "none";
       s.model.projector.device = v;
     }},
    {"--image-min-tokens", "N", "IMAGE_MIN_TOKENS", "fewest tokens for an image (the projector's)",
     [](Settings& s, Text v) { s.model.projector.least_tokens = to_image_tokens(v); }},
    {"--image-max-tokens", "N", "IMAGE_MAX_TOKENS", "most tokens for an image (the projector's)",
     [](Settings& s, Text v) { s.model.projector.most_tokens = to_image_tokens(v); }},
};

constexpr Flag kDevices[] = {
    {"-ngl, --gpu-layers, --n-gpu-layers", "N", "N_GPU_LAYERS",
     "layers on the GPU, all, or auto for as many as fit (auto)",
     [](Settings& s, Text v) { s.model.gpu_layers = to_gpu_layers(v); }},
    {"-fit, --fit", "[on|off]", "FIT", "choose an unset -c and -ngl from the free memory (on)",
     [](Settings& s, Text v) { s.fit.enabled = to_bool(v); }},
    {"-fitt, --fit-target", "MIB,...", "FIT_TARGET", "what that leaves free on each device (1024)",
     set_fit_margins},
    {"-fitc, --fit-ctx", "N", "FIT_CTX",
     "the context that it keeps before weights leave the GPU (65536 for a MoE, else 32768)",
     [](Settings& s, Text v) { s.fit.least_context = to_tokens(v, 1); }},
    {"-dev, --device", "NAME,...", "DEVICE", "the GPUs to use, or none (all)",
     [](Settings& s, Text v) { s.model.devices = to_devices(v); }},
    {"-sm, --split-mode", "MODE", "SPLIT_MODE",
     "how GPUs share the model: none, layer, row or tensor (layer)", set_split_mode},
    {"-ts, --tensor-split", "X,...", "TENSOR_SPLIT", "each GPU's share (by its free memory)",
     [](Settings& s, Text v) { s.model.tensor_split = to_amounts(v); }},
    {"-mg, --main-gpu", "N", "MAIN_GPU", "the GPU for --split-mode none and row (0)",
     [](Settings& s, Text v) { s.model.main_gpu = to_int(v, -1); }},
    {"-ot, --override-tensor", "PATTERN=BUFFER,...", "OVERRIDE_TENSOR",
     "where matching tensors go, as in exps=CPU; repeat for more", add_tensor_overrides},
    {"-cmoe, --cpu-moe", "", "CPU_MOE", "keep all experts in RAM",
     [](Settings& s, Text) { s.model.cpu_expert_layers = -1; }},
    {"-ncmoe, --n-cpu-moe", "N", "N_CPU_MOE", "keep the experts of the first N layers in RAM",
     [](Settings& s, Text v) { s.model.cpu_expert_layers = std::min(to_int(v, 0), kMostLayers); }},
    {"-ncffn, --n-cpu-ffn", "N", "N_CPU_FFN", "the same for dense feed-forward weights",
     keep_dense_in_ram},
    {"-kvo, --kv-offload | -nkvo, --no-kv-offload", "", "KV_OFFLOAD",
     "keep a layer's state on its GPU (on)",
     [](Settings& s, Text v) { s.scheduler.engine.offloads_kv = to_bool(v); }},
    {"--op-offload | --no-op-offload", "", "", "let a GPU compute with weights in RAM (on)",
     [](Settings& s, Text v) { s.scheduler.engine.offloads_ops = to_bool(v); }},
    {"--no-host", "", "NO_HOST", "keep weights in RAM out of a GPU's pinned buffers",
     [](Settings& s, Text) { s.model.host_buffers = false; }},
    {"--moe-cache-mib", "MIB", "MOE_CACHE_MIB",
     "gives a warning: the pinned llama.cpp has no cache of experts on the GPU",
     [](Settings& s, Text v) {
       if (trimmed(v) == "-1" || to_bytes(v, kMiB) != 0) {
         s.warnings.emplace_back(
             "--moe-cache-mib has no effect: this llama.cpp has no cache of experts on the GPU");
       }
     }},
    {"--self-test | --no-self-test", "", "SELF_TEST",
     "compare each GPU and the CPU's kernels with ggml's reference at the start (on)",
     [](Settings& s, Text v) { s.runs_self_test = to_bool(v); }},
    {"--rpc", "HOST:PORT,...", "RPC",
     "rpc-servers to use as GPUs, where libllama has RPC; repeat for more",
     [](Settings& s, Text v) { std::ranges::copy(to_list(v), std::back_inserter(s.rpc_servers)); }},
    {"--numa", "MODE", "NUMA", "threads on NUMA nodes: distribute, isolate or numactl", set_numa},
};

}  // namespace

std::vector<FlagGroup> model_flags() {
  return {{"Model", kModel},
          {"Models for editors", kEditors},
          {"Adapters and images", kAdaptersAndImages},
          {"Devices", kDevices}};
}

}  // namespace reprise::cli
