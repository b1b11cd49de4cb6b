// The settings for loading a Model: which files make it up, and on which devices their tensors go.
// The command line fills them in.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace reprise::engine {

enum class SplitMode : std::uint8_t { kNone, kLayer, kRow, kTensor };

// How the weights get from their file into memory.
struct Loading {
  std::optional<bool> maps;  // empty maps the file where the devices allow it
  bool locks = false;        // the weights stay in RAM
  bool direct = false;       // reads bypass the page cache
};

struct TensorOverride {
  std::string pattern;  // a regular expression, searched for in tensors' names
  std::string buffer;   // such as "CPU" or "CUDA0"
};

struct MetadataOverride {
  std::string key;
  std::variant<std::int64_t, double, bool, std::string> value;
};

struct AdapterFile {
  std::filesystem::path path;  // a LoRA in GGUF
  float scale = 1;
};

struct ProjectorOptions {
  std::filesystem::path path;  // if empty, the model takes no images
  bool offloads = true;
  std::string device;               // if empty, the model's first device
  std::optional<int> least_tokens;  // for one image; if empty, the projector's own limit
  std::optional<int> most_tokens;
};

struct ModelOptions {
  std::filesystem::path path;  // of a split model, its first shard
  int gpu_layers = -1;         // negative is all of them

  std::optional<std::vector<std::string>> devices;  // by name; unset is every GPU
  SplitMode split_mode = SplitMode::kLayer;
  std::vector<float> tensor_split;  // each device's share; empty goes by free memory
  int main_gpu = 0;
  std::vector<TensorOverride> tensor_overrides;  // the first match counts
  int cpu_expert_layers = 0;  // the first layers, whose experts stay in RAM; negative is all

  Loading loading;
  // Whether per-layer embeddings are read on demand. If empty, they are if they exceed 4 GiB.
  std::optional<bool> reads_lazily;
  bool repacks = true;       // weights may be rearranged for ggml's CPU kernels
  bool host_buffers = true;  // weights in RAM may use a GPU's pinned memory
  bool checks_tensors = false;
  bool loads_mtp = true;  // false skips the multi-token prediction layers
  bool is_draft = false;  // a draft may be DFlash, which libllama counts as an encoder

  std::vector<MetadataOverride> metadata_overrides;
  std::vector<AdapterFile> adapters;
  ProjectorOptions projector;
};

}  // namespace reprise::engine
