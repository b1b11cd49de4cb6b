#include "engine/speculation/draft_ngram.h"

#include <gtest/gtest.h>

namespace reprise::engine {
namespace {

TEST(Ngram, ProposesWhatFollowedTheLongestMatch) {
  const Tokens text{1, 2, 3, 4, 50, 51, 52, 2, 3, 4, 60, 61, 1, 2, 3, 4};
  EXPECT_EQ(look_up_ngram(text, 3, 48), (Tokens{50, 51, 52}));
}

TEST(Ngram, TakesTheLatestOfEqualMatches) {
  EXPECT_EQ(look_up_ngram(Tokens{1, 2, 3, 50, 1, 2, 3, 60, 1, 2, 3}, 1, 48), Tokens{60});
}

TEST(Ngram, NeedsThreeTokensToMatch) {
  EXPECT_EQ(look_up_ngram(Tokens{1, 2, 3, 4, 5, 2, 3}, 8, 48), Tokens{});
  EXPECT_EQ(look_up_ngram(Tokens{1}, 8, 48), Tokens{});
}

TEST(Ngram, GoesRoundALoopAsFarAsTheMatchWarrants) {
  EXPECT_EQ(look_up_ngram(Tokens{9, 1, 2, 1, 2, 1}, 48, 48), (Tokens{2, 1, 2, 1, 2, 1}));
}

TEST(Ngram, IsSureOfTwelveTokens) {
  EXPECT_EQ(look_up_ngram(Tokens(12, 7), 4, 48), Tokens(4, 7));
  EXPECT_EQ(look_up_ngram(Tokens(13, 7), 4, 48), Tokens(48, 7));
}

TEST(Ngram, StopsBeforeAnImage) {
  EXPECT_EQ(look_up_ngram(Tokens{1, 2, 3, 4, -7, -8, 1, 2, 3}, 8, 48), Tokens{4});
}

}  // namespace
}  // namespace reprise::engine
