// How a query and a document are put to a model that ranks.
#pragma once

#include <string_view>
#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

class Model;

struct EmbeddingInput {
  Tokens tokens;
  Position second_segment = 0;  // where BERT's second token type starts, or 0
};

EmbeddingInput ranking_input(const Model& model, std::string_view query, std::string_view document);

// libllama gives every token BERT's first type, which changes a cross-encoder's scores. So a pair
// goes in as rows of numbers, with the difference between the types added to its second segment.
class SegmentedRows {
 public:
  // Throws an Error if the model's file cannot be read.
  explicit SegmentedRows(const Model& model);

  std::vector<float> of(const EmbeddingInput& input) const;

 private:
  std::size_t width_;
  std::vector<float> tokens_;
  std::vector<float> types_;
};

}  // namespace reprise::engine
