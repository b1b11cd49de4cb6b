#pragma once

#include <cstddef>
#include <vector>

#include "engine/embedding/ranking.h"

namespace reprise::engine {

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
