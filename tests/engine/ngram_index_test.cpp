#include "engine/speculation/ngram_index.h"

#include <gtest/gtest.h>

#include "support/noise.h"

namespace reprise::engine {
namespace {

std::optional<NgramGuess> guess_after(const Tokens& text) {
  NgramIndex index;
  index.extend(text);
  return index.guess(text, text);
}

TEST(Ngram, GuessesWhatFollowedTheLongestMatch) {
  const NgramGuess guess = guess_after({1, 2, 3, 4, 50, 2, 3, 4, 60, 1, 2, 3, 4}).value();
  EXPECT_EQ(guess.token, 50);
  EXPECT_EQ(guess.matched, 4);
  EXPECT_EQ(guess.share, 1);
}

TEST(Ngram, LetsEqualMatchesVoteAndTheLatestBreakATie) {
  EXPECT_EQ(guess_after({1, 50, 2, 1, 60, 3, 1}).value().token, 60);
  const NgramGuess guess = guess_after({1, 50, 2, 1, 50, 4, 1, 60, 3, 1}).value();
  EXPECT_EQ(guess.token, 50);
  EXPECT_EQ(guess.votes, 2);
  EXPECT_DOUBLE_EQ(guess.share, 2.0 / 3);
}

TEST(Ngram, HasNoGuessAfterANewTokenNorAnyOfAnImage) {
  EXPECT_FALSE(guess_after({}));
  EXPECT_FALSE(guess_after({1, 2, 3}));
  EXPECT_FALSE(guess_after({1, 2, -7, -8, 1, 2}));
}

TEST(Ngram, FindsTheStartOfALongTextThatGrewTokenByToken) {
  const Tokens text = testing::noise(100000, 1);
  NgramIndex index;
  for (Position end = 0; end <= length(text); ++end) index.extend(slice(text, 0, end));
  for (const Position end : {40, 1024, 1025, 65536, 99999}) {
    const NgramGuess guess = index.guess(text, slice(text, 0, end)).value();
    EXPECT_EQ(guess.token, text[end]);
    EXPECT_EQ(guess.matched, NgramIndex::kLongestMatch);
  }
}

}  // namespace
}  // namespace reprise::engine
