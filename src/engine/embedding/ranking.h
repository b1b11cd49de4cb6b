// Lays out a query and a document as the input of a reranking model, for Embedder.
#pragma once

#include <string_view>

#include "base/tokens.h"

namespace reprise::engine {

class Model;

struct EmbeddingInput {
  Tokens tokens;
  Position second_segment = 0;  // where BERT's second token type starts, or 0
};

// Uses the model's "rerank" template if it has one, and otherwise its separator tokens.
EmbeddingInput ranking_input(const Model& model, std::string_view query, std::string_view document);

}  // namespace reprise::engine
