#pragma once

#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/file_watch.h"
#include "base/os/files.h"
#include "engine/kv/memory_traits.h"
#include "engine/model/model_options.h"
#include "engine/model/vocabulary.h"
#include "engine/options.h"

struct llama_adapter_lora;
struct llama_model;

namespace reprise::engine {

class Projector;

struct Adapter {
  llama_adapter_lora* handle = nullptr;  // owned by the llama_model
  std::filesystem::path path;
  float scale = 1;  // unless a request says otherwise
};

struct ModelFacts {
  std::string description;  // such as "qwen35 27B Q4_K - Medium"
  std::uint64_t weight_bytes = 0;
  std::uint64_t parameters = 0;
  int trained_context = 0;
  int embedding_width = 0;
  int vocabulary_type = 0;  // libllama's number for it
};

// A loaded model: its weights, vocabulary, LoRA adapters and vision projector. It must outlive
// every Engine that uses it. It does not change after construction, so any thread may call it.
class Model {
 public:
  // Throws an Error that says why the file cannot be served. `engine` matters only to the
  // projector, which takes its threads, its kind of attention and the micro-batch that an image
  // must fit.
  explicit Model(const ModelOptions& options, const EngineOptions& engine = {});

  const Vocabulary& vocabulary() const { return vocabulary_; }
  ModelFacts facts() const;
  const ModelOptions& options() const { return options_; }
  const std::vector<Adapter>& adapters() const { return adapters_; }
  // Null if the model takes no images.
  const Projector* projector() const { return projector_.get(); }
  const MemoryTraits& traits() const { return traits_; }
  // The model's and the adapters' files, each with the stamp that it had before it was loaded.
  const std::vector<StampedFile>& shards() const { return shards_; }
  const std::vector<StampedFile>& adapter_files() const { return adapter_files_; }
  // The first shard whose bytes have changed since the weights were mapped, or null. Once there is
  // one, whatever is computed must be thrown away.
  const std::filesystem::path* changed_file() const;
  // Describes the settings, beside the files, that change the state that the model computes: RoPE,
  // overridden metadata and the adapters' scales. It is empty for the defaults.
  std::string state_settings(const EngineOptions& engine) const;
  // A scalar from the GGUF header, such as "tokenizer.chat_template".
  std::optional<std::string> metadata(const std::string& key) const;

  llama_model* handle() const { return model_.get(); }

 private:
  ModelOptions options_;
  std::vector<StampedFile> shards_;
  std::vector<StampedFile> adapter_files_;
  std::list<FileWatch> watches_;
  std::shared_ptr<llama_model> model_;
  MemoryTraits traits_;
  std::vector<Adapter> adapters_;
  std::shared_ptr<const Projector> projector_;
  Vocabulary vocabulary_;
};

}  // namespace reprise::engine
