#include "engine/model.h"

#include <llama.h>

#include <array>
#include <format>
#include <regex>

#include "base/error.h"
#include "engine/library.h"

namespace reprise::engine {
namespace {

using Handle = std::unique_ptr<llama_model, void (*)(llama_model*)>;

std::vector<StampedFile> stamp_files(const std::filesystem::path& first) {
  std::vector<std::filesystem::path> paths{first};
  const std::string name = first.filename().string();
  if (std::smatch shard;
      std::regex_match(name, shard, std::regex(R"((.*)-00001-of-(\d{5})\.gguf)"))) {
    for (int number = 2; number <= std::stoi(shard[2]); ++number) {
      paths.push_back(first.parent_path() /
                      std::format("{}-{:05}-of-{}.gguf", shard.str(1), number, shard.str(2)));
    }
  }
  paths.push_back(file_of_code(llama_flash_attn_type_name(LLAMA_FLASH_ATTN_TYPE_AUTO)));

  std::vector<StampedFile> files;
  for (const std::filesystem::path& path : paths) {
    if (std::filesystem::exists(path)) files.push_back(stamped(path));  // loading reports the rest
  }
  return files;
}

Handle load(const ModelOptions& options) {
  const std::string path = options.path.string();
  const auto refuse = [&](const std::string& why) {
    return Error::failed("cannot load the model " + path + ": " + why);
  };
  if (!std::filesystem::is_regular_file(options.path)) throw refuse("there is no such file");

  start_library();
  llama_model_params params = llama_model_default_params();
  params.n_gpu_layers = options.gpu_layers;
  take_library_error();
  Handle model(llama_model_load_from_file(path.c_str(), params), llama_model_free);
  if (!model) throw refuse(take_library_error());
  if (llama_model_has_encoder(model.get()) || llama_model_is_diffusion(model.get())) {
    throw refuse("only decoder-only models are served");
  }
  if (llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE) {
    throw refuse("it has no tokenizer");
  }
  return model;
}

}  // namespace

Model::Model(const ModelOptions& options)
    : files_(stamp_files(options.path)),
      model_(load(options)),
      vocabulary_(llama_model_get_vocab(model_.get())) {}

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
  const int size = llama_model_meta_val_str(handle(), key.c_str(), nullptr, 0);
  if (size < 0) return std::nullopt;
  std::string value(size, '\0');
  llama_model_meta_val_str(handle(), key.c_str(), value.data(), value.size() + 1);
  return value;
}

}  // namespace reprise::engine
