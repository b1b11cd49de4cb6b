#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/system.h"
#include "engine/vocabulary.h"

struct llama_model;

namespace reprise::engine {

struct ModelOptions {
  std::filesystem::path path;  // of a split model, its first shard
  int gpu_layers = -1;         // negative is all of them
};

struct ModelFacts {
  std::string description;  // such as "qwen35 27B Q4_K - Medium"
  std::uint64_t weight_bytes = 0;
  std::uint64_t parameters = 0;
  int trained_context = 0;
  int embedding_width = 0;
  int vocabulary_type = 0;  // libllama's number for it
};

// Loaded weights. Immutable, so any thread may call it.
class Model {
 public:
  // Throws an Error that says why the file is not a model that writes text.
  explicit Model(const ModelOptions& options);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  ModelFacts facts() const;
  // Its shards, then libllama itself, whose state format changes without its version number.
  const std::vector<StampedFile>& files() const { return files_; }
  // A scalar from the GGUF header, such as "tokenizer.chat_template".
  std::optional<std::string> metadata(const std::string& key) const;

  llama_model* handle() const { return model_.get(); }

 private:
  std::vector<StampedFile> files_;  // first, so that they are stamped before they are loaded
  std::unique_ptr<llama_model, void (*)(llama_model*)> model_;
  Vocabulary vocabulary_;
};

}  // namespace reprise::engine
