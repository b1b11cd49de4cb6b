#include "engine/model/vocabulary.h"

#include <gtest/gtest.h>
#include <llama.h>

#include <string>

#include "support/models.h"
#include "support/noise.h"

namespace reprise::engine {
namespace {

TEST(Vocabulary, TokenisesALongTextInPartsAsItWouldWhole) {
  const std::string kind = "attention";
  const Vocabulary& vocabulary = testing::tiny_model(kind).vocabulary();
  std::string text;
  for (const Token token : testing::noise(30'000, 1)) {
    text += vocabulary.piece(token) + (token % 7 == 0 ? ".\n\n  \u732B<|im_end|> " : "");
  }
  Tokens whole(text.size());
  whole.resize(llama_tokenize(vocabulary.handle(), text.data(), static_cast<int>(text.size()),
                              whole.data(), length(whole), true, true));
  EXPECT_EQ(vocabulary.tokenize(text, {.add_special = true, .parse_special = true}), whole);
}

}  // namespace
}  // namespace reprise::engine
