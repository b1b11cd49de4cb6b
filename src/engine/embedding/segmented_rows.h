#pragma once

#include <cstddef>
#include <vector>

#include "engine/embedding/ranking.h"

namespace reprise::engine {

// Builds the input embeddings of a BERT cross-encoder, for Embedder, which owns it.
//
// BERT adds one token-type embedding to the query and another to the document. libllama adds the
// first type to every token, which changes the scores. So the pair is passed as rows of floats, and
// the difference between the two types is added to the document's rows.
class SegmentedRows {
 public:
  // Throws an Error if the model's file cannot be read.
  explicit SegmentedRows(const Model& model);

  // Returns one row for each of the input's tokens.
  std::vector<float> of(const EmbeddingInput& input) const;

 private:
  std::size_t width_;
  std::vector<float> tokens_;
  std::vector<float> types_;
};

}  // namespace reprise::engine
