// What a request's own grammar matches, on llguidance.
#include <gtest/gtest.h>

#include <format>
#include <random>
#include <regex>
#include <string>

#include "engine/sampling/matcher.h"
#include "engine/sampling/sampler.h"
#include "support/models.h"

namespace reprise::engine {
namespace {

const Vocabulary& tiny_vocabulary() {
  return testing::tiny_model("attention").vocabulary();
}

// Whether the grammar matches the text. Matcher::allows and the mask must agree at every token.
bool matches(const std::string& grammar, const std::string& text) {
  Tokens tokens = tiny_vocabulary().tokenize(text, {.parse_special = true});
  tokens.push_back(tiny_vocabulary().eos().value());
  Matcher matcher(tiny_vocabulary(), grammar);
  for (const Token token : tokens) {
    const bool allows = matcher.allows(token);
    EXPECT_EQ(allows, !std::ranges::binary_search(matcher.refused(), token)) << grammar << text;
    if (!allows) return false;
    matcher.accept(token);
  }
  return true;
}

std::string problem_of(const std::string& grammar) {
  try {
    const Matcher matcher(tiny_vocabulary(), grammar);
  } catch (const Error& error) {
    EXPECT_EQ(error.field(), "grammar");
    return error.what();
  }
  return "accepted";
}

TEST(Gbnf, HasAllOfLlamaCppsSyntax) {
  const std::string list =
      "# a list\r\nroot ::= item{3, } (\n  \",\" ws item # more\n)* .?\r\n"
      "item ::= [^\\]\"é-ü,a-z<] | \"\\\"é\" |\n  <think> \"\\x41\\u732B\\U0001F600\"\n"
      "ws ::= | \" \"{0,1999}";
  EXPECT_TRUE(matches(list, "1\"é<think>A猫😀,   2,3é"));
  EXPECT_FALSE(matches(list, "12"));
  EXPECT_FALSE(matches(list, "1ö34"));
  EXPECT_TRUE(matches(R"(root ::= [a\-c]+ [+-] "x"{0} "" [])", "a-c-"));
  EXPECT_FALSE(matches(R"(root ::= [a\-c]+)", "b"));
}

TEST(Gbnf, MatchesTokensByIdNameAndExclusion) {
  const std::string thought = "root ::= <think> !</think>* </think> [a-z ]+";
  EXPECT_TRUE(matches(thought, "<think> bama <tool_call>!</think> bame"));
  EXPECT_FALSE(matches(thought, "<think> bama"));
  EXPECT_FALSE(matches(thought, "<think></think></think>"));
  EXPECT_TRUE(matches("root ::= <[64]> (<[65]> | <[66]>)", "ac"));
  EXPECT_TRUE(matches(R"(root ::= "<|im_start|>")", "<|im_start|>"));
}

// One expression, as GBNF and as a regular expression. A greedy lexer fails on many of them.
std::pair<std::string, std::string> random_expression(std::mt19937& random, int depth) {
  const std::vector<std::pair<std::string, std::string>> atoms{
      {R"("a")", "a"}, {R"("ab")", "ab"}, {R"("ba")", "ba"}, {"[ab]", "[ab]"}, {"[^a]", "[^a]"}};
  if (depth == 0) return atoms[random() % atoms.size()];
  const auto [gbnf, regex] = random_expression(random, depth - 1);
  const auto [other_gbnf, other_regex] = random_expression(random, depth - 1);
  const std::string join = random() % 2 == 0 ? "|" : "";
  const std::string repeat = std::array{"", "", "*", "+", "?", "{2}", "{1,2}"}[random() % 7];
  return {"(" + gbnf + join + other_gbnf + ")" + repeat,
          "(?:" + regex + join + other_regex + ")" + repeat};
}

TEST(Gbnf, AgreesWithRegularExpressions) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  int matched = 0;
  for (int round = 0; round < 60; ++round) {
    const auto [gbnf, regex] = random_expression(random, 2);
    for (int sample = 0; sample < 8; ++sample) {
      std::string text(random() % 6, 'a');
      for (char& c : text) c = "ab"[random() % 2];
      const bool expected = std::regex_match(text, std::regex(regex));
      ASSERT_EQ(matches("root ::= " + gbnf, text), expected) << gbnf << " on " << text;
      matched += expected ? 1 : 0;
    }
  }
  EXPECT_GT(matched, 60);
}

TEST(Gbnf, TakesLongChainsListsAndLeftRecursion) {
  std::string chain = "root ::= r0\nr50000 ::= \"a\"\n";
  std::string list = "root ::= (word \" \")+\nword ::= \"w\"";
  for (int i = 0; i < 50000; ++i) {
    chain += "r" + std::to_string(i) + " ::= r" + std::to_string(i + 1) + "\n";
    if (i < 5000) list += " | \"w" + std::to_string(i) + "\"";
  }
  EXPECT_TRUE(matches(chain, "a"));
  EXPECT_TRUE(matches(list, "w4999 w w17 "));
  EXPECT_TRUE(matches(R"(root ::= root "x" | "y")", "yxx"));
}

TEST(Gbnf, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"root ::= " + std::string(100000, '('), "nested more than 100 deep"},
      {"a ::= \"x\"\nroot ::= a{5,2}", "line 2: a repetition's upper bound"},
      {"root ::= \"a\"{100001}", "a bound is above 100000"},
      {"root ::= item", "`item` is not defined"},
      {"start ::= \"a\"", "`root` is not defined"},
      {"root ::= \"a", "line 1: expected \""},
      {"root ::= \"\\q\"", "no such escape"},
      {"root ::= \"\\x4\"", "expected 2 hex digits"},
      {"root ::= * \"a\"", "nothing to repeat"},
      {"root ::= <[99999]>", "there is no token 99999"},
      {"root ::= <none>", "is not one token"},
  };
  for (const auto& [grammar, problem] : cases) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, problem, problem_of(grammar));
  }
}

TEST(Gbnf, TakesALongListOfWords) {
  std::string grammar = "root ::= (word \" \")+\nword ::= ";
  for (int i = 0; i < 30'000; ++i) grammar += "| \"w" + std::to_string(i * 7) + "\" ";
  EXPECT_TRUE(matches(grammar, "w7 w70  w209993 "));
  EXPECT_FALSE(matches(grammar, "w71 "));
}

TEST(Gbnf, SaysInItsOwnWordsThatAGrammarIsTooLarge) {
  std::string grammar = "root ::= r0\nr70000 ::= \"a\"\n";
  for (int i = 0; i < 70'000; ++i)
    grammar += std::format("r{0} ::= \"a\" r{1} | \"b\" r{1}\n", i, i + 1);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "is too large to follow", problem_of(grammar));
}

TEST(Gbnf, AnAmbiguousOneFailsItsOwnReply) {
  Sampler sampler(tiny_vocabulary(),
                  {.seed = 1, .ignore_eos = true, .grammar = "root::=.root*root*"}, {}, 1024);
  const std::vector<float> logits(tiny_vocabulary().size());
  const auto write = [&] {
    for (int token = 0; token < 100'000; ++token) sampler.choose(logits, {});
  };
  EXPECT_THROW(write(), Error);
}

}  // namespace
}  // namespace reprise::engine
