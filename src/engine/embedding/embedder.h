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

// Computes embeddings and reranking scores. It has a llama_context of its own, so no conversation
// loses a KV cell, and it takes no memory until the first input.
//
// The scheduler's Embeddings owns it. One thread at a time may run batches, and any thread may call
// the const methods. After an Error, start the input again from 0.
class Embedder {
 public:
  // No input may be longer than `context`. Throws an Error if `options` ask for reranking and the
  // model has no head for that.
  Embedder(const Model& model, EngineOptions options, Position context);

  Position longest_input() const { return longest_input_; }
  // The number of floats in one embedding.
  std::size_t width() const { return width_; }
  // Whether an input gets one embedding, and not one for each token.
  bool pools() const { return pooling_ != Pooling::kNone; }
  // Whether this reranks. The first float of an input's embedding is then its score.
  bool ranks() const { return pooling_ == Pooling::kRank; }
  // Builds the input that scores `document` against `query`.
  EmbeddingInput ranking_input(std::string_view query, std::string_view document) const {
    return engine::ranking_input(model_, query, document);
  }

  // Runs the micro-batch of `input` that starts at `from`, adds its result to `out`, and returns
  // where the next one starts. Begin at 0 with an empty `out`, which is complete once the input's
  // length is returned. `scales` are the LoRA scales, as for apply_adapters(). Throws an Error.
  Position read(const EmbeddingInput& input, Position from, std::span<const float> scales,
                std::vector<float>& out);

 private:
  void begin(Position input_length, std::span<const float> scales);
  void collect(Position from, Position to, std::vector<float>& out) const;

  const Model& model_;
  EngineOptions options_;  // `options_.context` is the size of `context_`
  Pooling pooling_;
  bool is_encoder_;
  Position kept_context_;
  Position longest_input_;
  std::size_t width_;
  std::optional<SegmentedRows> segmented_;
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
};

}  // namespace reprise::engine
