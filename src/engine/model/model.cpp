#include "engine/model/model.h"

#include <llama.h>

#include <algorithm>
#include <array>
#include <format>
#include <variant>

#include "base/error.h"
#include "engine/model/library.h"
#include "engine/model/model_file.h"
#include "engine/model/weights.h"
#include "engine/vision/projector.h"

namespace reprise::engine {
namespace {

// A missing file is skipped here, because loading it will report that.
void stamp_into(std::vector<StampedFile>& files, const std::filesystem::path& path) {
  if (std::filesystem::exists(path)) files.push_back(stamped(path));
}

std::vector<StampedFile> stamp_shards(const std::filesystem::path& first) {
  std::vector<StampedFile> files;
  for (const std::filesystem::path& shard : shards_of(first)) stamp_into(files, shard);
  return files;
}

std::vector<StampedFile> stamp_adapters(const std::vector<AdapterFile>& adapters) {
  std::vector<StampedFile> files;
  for (const AdapterFile& adapter : adapters) stamp_into(files, adapter.path);
  return files;
}

// Watches the files of mapped weights. Weights that are read into memory need no watch.
std::list<FileWatch> watch(const std::vector<StampedFile>& shards, const Loading& loading) {
  std::list<FileWatch> watches;
  if (loading.maps == false) return watches;
  for (const StampedFile& shard : shards) watches.emplace_back(shard.path);
  return watches;
}

// libllama frees the adapters together with the model.
std::vector<Adapter> load_adapters(llama_model* model, const std::vector<AdapterFile>& files) {
  std::vector<Adapter> adapters;
  for (const AdapterFile& file : files) {
    const std::string path = file.path.string();
    take_library_error();
    llama_adapter_lora* handle = llama_adapter_lora_init(model, path.c_str());
    if (handle == nullptr) {
      throw Error::failed("cannot load the adapter " + path + ": " + take_library_error());
    }
    adapters.push_back({.handle = handle, .path = file.path, .scale = file.scale});
  }
  return adapters;
}

}  // namespace

Model::Model(const ModelOptions& options, const EngineOptions& engine)
    : options_(options),
      shards_(stamp_shards(options.path)),
      adapter_files_(stamp_adapters(options.adapters)),
      watches_(watch(shards_, options.loading)),
      model_(load_weights(options, Tensors::kRead)),
      traits_(memory_traits(handle())),
      adapters_(load_adapters(handle(), options.adapters)),
      projector_(options.projector.path.empty()
                     ? nullptr
                     : std::make_shared<Projector>(handle(), options.projector, engine)),
      vocabulary_(llama_model_get_vocab(handle())) {}

// Stored entries are named by this text, so what it says of any one setting must never change.
std::string Model::state_settings(const EngineOptions& engine) const {
  std::string text;
  if (const RopeOptions& rope = engine.rope; rope != RopeOptions{}) {
    text += std::format(" rope={},{},{} yarn={},{},{},{},{}",
                        rope.scaling ? static_cast<int>(*rope.scaling) : -1, rope.frequency_base,
                        rope.frequency_scale, rope.yarn_context, rope.yarn_extrapolation,
                        rope.yarn_attention, rope.yarn_beta_fast, rope.yarn_beta_slow);
  }
  for (const auto& [key, value] : options_.metadata_overrides) {
    const std::string shown = std::visit([](const auto& v) { return std::format("{}", v); }, value);
    text += std::format(" override={}:{},{}:{}", key.size(), key, shown.size(), shown);
  }
  for (const Adapter& adapter : adapters_) text += std::format(" adapter={}", adapter.scale);
  return text;
}

const std::filesystem::path* Model::changed_file() const {
  const auto changed = std::ranges::find_if(watches_, &FileWatch::has_changed);
  return changed == watches_.end() ? nullptr : &changed->path();
}

ModelFacts Model::facts() const {
  std::array<char, 256> description{};
  llama_model_desc(handle(), description.data(), description.size());
  return {.description = description.data(),
          .weight_bytes = llama_model_size(handle()),
          .parameters = llama_model_n_params(handle()),
          .trained_context = llama_model_n_ctx_train(handle()),
          .embedding_width = llama_model_n_embd(handle()),
          .vocabulary_type = llama_vocab_type(vocabulary_.handle())};
}

std::optional<std::string> Model::metadata(const std::string& key) const {
  return engine::metadata(handle(), key);
}

}  // namespace reprise::engine
