#include "engine/sampling/sampler.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "base/error.h"
#include "support/models.h"
#include "support/noise.h"

namespace reprise::engine {
namespace {

const Vocabulary& vocabulary() {
  return testing::tiny_model("attention").vocabulary();
}

// Token 500 is the likeliest, then 501, and so on.
std::vector<float> sloped_logits() {
  std::vector<float> logits(vocabulary().size(), -20);
  for (int i = 0; i < 10; ++i) logits[500 + i] = 5 - (0.1F * static_cast<float>(i));
  return logits;
}

Tokens sample(const Sampling& sampling, int count, const Tokens& prompt = {}) {
  Sampler sampler(vocabulary(), sampling, prompt, 1024);
  Tokens tokens;
  while (length(tokens) < count) tokens.push_back(sampler.choose(sloped_logits(), {}).token);
  return tokens;
}

std::string refusal(const Sampling& sampling) {
  try {
    sample(sampling, 3);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::kInvalid);
    return error.what();
  }
  return "accepted";
}

TEST(Sampler, DraftsWhatItsGrammarLeavesNoChoiceAbout) {
  const std::string grammar = R"(root ::= ("a" | "b") " bama bame" [0-9]+)";
  Sampler sampler(vocabulary(), {.temperature = 0, .grammar = grammar}, {}, 1024);
  EXPECT_EQ(sampler.forced(8), Tokens{});
  sampler.choose(sloped_logits(), {});
  EXPECT_EQ(sampler.forced(1), vocabulary().tokenize(" bama", {}));
  EXPECT_EQ(sampler.forced(8), vocabulary().tokenize(" bama bame", {}));
  std::vector<float> logits = sloped_logits();
  const Token space = vocabulary().tokenize(" ", {}).at(0);
  logits[space] = 10;
  EXPECT_EQ(sampler.choose(logits, {}).token, space);  // a draft forces nothing
}

TEST(Sampler, ASeedRepeatsAndTopKLimits) {
  const Tokens tokens = sample({.top_k = 3, .seed = 7}, 60);
  EXPECT_EQ(tokens, sample({.top_k = 3, .seed = 7}, 60));
  EXPECT_NE(tokens, sample({.top_k = 3, .seed = 8}, 60));
  EXPECT_EQ(std::set(tokens.begin(), tokens.end()), (std::set{500, 501, 502}));
}

// The logits nearly all differ, which makes sorting slow. So even a fast processor needs several
// times the budget for 32 sorts.
TEST(Sampler, HasTimeForALargeVocabularyButNotForSortingItAgainAndAgain) {
  std::vector<float> logits(248'000);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat
  for (float& logit : logits) logit = std::uniform_real_distribution<float>(3, 10)(random);
  const auto choose = [&](const Sampling& sampling, int count) {
    Sampler sampler(vocabulary(), sampling, {}, 1024);
    for (int i = 0; i < count; ++i) sampler.choose(logits, 100);
  };
  EXPECT_NO_THROW(choose({.top_k = 0, .repeat_penalty = 1.1F}, 5));
  const std::vector<std::string> sorts(32, "typ_p");
  EXPECT_THROW(choose({.typical_p = 0.9999F, .samplers = sorts}, 100), Error);
}

TEST(Sampler, PenaltiesCountThePromptAndTheReply) {
  EXPECT_EQ(sample({.temperature = 0, .presence_penalty = 2}, 3, {500}), (Tokens{501, 502, 503}));
}

TEST(Sampler, PenaltiesLookPastAnImage) {
  const Sampling sampling{.temperature = 0, .repeat_last_n = 2, .presence_penalty = 2};
  EXPECT_EQ(sample(sampling, 1, {502, 501, -7, -8, -9, 500}), Tokens{502});
}

// A sampler that does nothing, put first, makes the chain look at every token.
TEST(Sampler, AShortlistChoosesAsTheWholeVocabularyDoes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  std::vector<float> logits(vocabulary().size());
  for (float& logit : logits) logit = std::normal_distribution<float>()(random);
  for (Sampling sampling : {Sampling{},
                            {.top_k = 1, .repeat_last_n = 30, .presence_penalty = 9},
                            {.top_k = 3, .repeat_penalty = 1.5F, .frequency_penalty = 1},
                            {.top_k = 2, .presence_penalty = -9},
                            {.top_k = 2, .dry_multiplier = 9, .dry_allowed_length = 1},
                            {.top_k = 5, .logit_bias = {{7, 9}, {8, -INFINITY}}}}) {
    sampling.seed = 1;
    const Tokens prompt = testing::noise(100, 2);
    Sampler quick(vocabulary(), sampling, prompt, 1024);
    sampling.samplers.insert(sampling.samplers.begin(), "typ_p");
    ASSERT_EQ(candidates_needed(vocabulary(), sampling, 1024), std::nullopt);
    Sampler whole(vocabulary(), sampling, prompt, 1024);
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(quick.choose(logits, {}).token, whole.choose(logits, {}).token) << i;
    }
  }
  EXPECT_EQ(candidates_needed(vocabulary(), {.top_k = 20, .presence_penalty = 1.5F}, 1024), 84);
}

TEST(Sampler, LogitsThatAreNotNumbersAreTheServersFault) {
  Sampler sampler(vocabulary(), {}, {}, 1024);
  try {
    sampler.choose(std::vector<float>(vocabulary().size(), NAN), {});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::kFailed);
  }
}

TEST(Sampler, LogprobsAreTheModelsOwn) {
  const std::vector<float> logits = sloped_logits();
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit);
  Sampler sampler(vocabulary(), {.temperature = 0, .logit_bias = {{505, 9}}}, {}, 1024);
  const Choice choice = sampler.choose(logits, 2);
  EXPECT_EQ(choice.token, 505);
  EXPECT_NEAR(choice.logprob, 4.5 - std::log(sum), 1e-5);
  ASSERT_EQ(choice.top.size(), 2);
  EXPECT_EQ(choice.top[1].token, 501);
}

TEST(Sampler, AGrammarOverridesEverySampler) {
  for (Sampling sampling : {Sampling{},
                            {.temperature = 1e-40F},
                            {.typical_p = 0.1F},
                            {.mirostat = 1},
                            {.samplers = {"infill"}}}) {
    sampling.grammar = "root ::= <[7]> <[8]>";
    const Tokens tokens = sample(sampling, 3);
    EXPECT_EQ(tokens, (Tokens{7, 8, tokens[2]}));
    EXPECT_TRUE(vocabulary().ends_reply(tokens[2]));
  }
}

TEST(Sampler, ADeadEndIsAnErrorAndNotAnAbort) {
  EXPECT_EQ(refusal({.ignore_eos = true, .grammar = "root ::= <[7]>"}),
            "grammar: allows no next token");
}

TEST(Sampler, NamesTheFieldAtFault) {
  EXPECT_EQ(refusal({.logit_bias = {{-1, 1}}}), "logit_bias: there is no token -1");
  EXPECT_EQ(refusal({.samplers = {"top_q"}}), "samplers: there is no sampler named `top_q`");
  EXPECT_EQ(refusal({.mirostat = 3}), "mirostat: must be 0, 1 or 2");
  EXPECT_EQ(refusal({.repeat_penalty = 0}), "repeat_penalty: must be above 0");
}

TEST(Sampler, TheLikeliestAllowedTokensChooseAsTheMaskDoes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  Sampling sampling{.top_k = 5, .seed = 1, .ignore_eos = true, .grammar = "root ::= [^a]*"};
  Sampler quick(vocabulary(), sampling, {}, 1024);
  sampling.samplers.insert(sampling.samplers.begin(), "typ_p");
  Sampler masked(vocabulary(), sampling, {}, 1024);
  std::vector<float> logits(vocabulary().size());
  for (int i = 0; i < 200; ++i) {
    for (float& logit : logits) logit = std::normal_distribution<float>()(random);
    ASSERT_EQ(quick.choose(logits, {}).token, masked.choose(logits, {}).token) << i;
  }
}

}  // namespace
}  // namespace reprise::engine
