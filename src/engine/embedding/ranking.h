// How a query and a document are put to a model that ranks.
#pragma once

#include <string_view>

#include "base/tokens.h"

namespace reprise::engine {

class Model;

struct EmbeddingInput {
  Tokens tokens;
  Position second_segment = 0;  // where BERT's second token type starts, or 0
};

EmbeddingInput ranking_input(const Model& model, std::string_view query, std::string_view document);

}  // namespace reprise::engine
