#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/tokens.h"
#include "engine/embedding/ranking.h"
#include "engine/embedding/segmented_rows.h"
#include "engine/options.h"

struct llama_context;

namespace reprise::engine {

class Model;

// Turns tokens into embeddings in a context of its own, so no conversation loses a cell. It takes
// no memory until the first input. One thread at a time may read; any may ask the rest.
class Embedder {
 public:
  // No input may be longer than `context`. Throws an Error if it is to rank, and cannot.
  Embedder(const Model& model, EngineOptions options, Position context);

  Position longest_input() const { return longest_input_; }
  // Numbers in one embedding.
  std::size_t width() const { return width_; }
  // Whether an input gets one embedding, and not one for each token.
  bool pools() const { return pooling_ != Pooling::kNone; }
  // Whether an input's first number is its score, and the input that scores a document.
  bool ranks() const { return pooling_ == Pooling::kRank; }
  EmbeddingInput ranking_input(std::string_view query, std::string_view document) const {
    return engine::ranking_input(model_, query, document);
  }

  // Reads one micro-batch into `out`, and returns where the next begins. Start at 0 with an empty
  // `out`, which is whole at the input's end. `scales` go to apply_adapters. Throws an Error.
  Position read(const EmbeddingInput& input, Position from, std::span<const float> scales,
                std::vector<float>& out);

 private:
  void begin(Position input_length, std::span<const float> scales);
  void collect(Position from, Position to, std::vector<float>& out) const;

  const Model& model_;
  EngineOptions options_;  // its context is the size of the one below
  Pooling pooling_;
  bool is_encoder_;
  Position kept_context_;
  Position longest_input_;
  std::size_t width_;
  std::optional<SegmentedRows> segmented_;
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
};

}  // namespace reprise::engine
