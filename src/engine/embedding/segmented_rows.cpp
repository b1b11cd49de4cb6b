#include "engine/embedding/segmented_rows.h"

#include <llama.h>

#include "base/error.h"
#include "engine/model/model.h"
#include "engine/model/model_file.h"

namespace reprise::engine {

SegmentedRows::SegmentedRows(const Model& model)
    : width_(llama_model_n_embd(model.handle())),
      tokens_(read_tensor(model.options().path, "token_embd.weight")),
      types_(read_tensor(model.options().path, "token_types.weight")) {
  if (tokens_.size() != width_ * model.vocabulary().size() || types_.size() < 2 * width_) {
    throw Error::failed("the model's file lacks the embeddings of its tokens or their types");
  }
}

std::vector<float> SegmentedRows::of(const EmbeddingInput& input) const {
  std::vector<float> rows;
  for (Position at = 0; at < length(input.tokens); ++at) {
    const std::size_t type = at < input.second_segment ? 0 : width_;
    for (std::size_t i = 0; i < width_; ++i) {
      rows.push_back(tokens_[(input.tokens[at] * width_) + i] + (types_[type + i] - types_[i]));
    }
  }
  return rows;
}

}  // namespace reprise::engine
