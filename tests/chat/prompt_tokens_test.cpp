#include "chat/prompt/prompt_tokens.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <vector>

#include "chat/prompt_builders.h"

namespace reprise::chat {
namespace {

constexpr const char* kSpelling = "<|im_start|><|im_end|><think></think><tool_call></tool_call>";

// Markers, parts of markers, and text that a tokenizer might merge with either.
std::string any_text() {
  const std::vector<std::string> parts{"<|im_start|>",
                                       "<|im_end|>",
                                       "<think>",
                                       "</think>",
                                       "<|endoftext|>",
                                       "<",
                                       "<|im_",
                                       "end|>",
                                       ">",
                                       " ",
                                       "  ",
                                       "\n",
                                       "\n\n",
                                       "bamo",
                                       " bami",
                                       "'s",
                                       "12",
                                       "é",
                                       "\u3002"};
  std::string text;
  for (const std::string& part :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(parts))) {
    text += part;
  }
  return text;
}

TEST(PromptTokens, AreThoseOfTheWholeTextWhateverIsRemembered) {
  const TemplateCaps caps(vocabulary(), kSpelling, 32 * kMiB);
  ASSERT_EQ(caps.markers.split("a<think>b<|im_end|>").size(), 3U);
  EXPECT_TRUE(rc::check([&] {
    const std::string start = any_text();
    for (const std::string& text : {start, start + any_text(), any_text() + start, start}) {
      RC_ASSERT(PromptTokens(caps, {}, text, {}).tokens() == tokenize(text));
    }
  }));
}

TEST(PromptTokens, CountThoseThatEndWithinAStart) {
  const TemplateCaps caps(vocabulary(), kSpelling, 32 * kMiB);
  EXPECT_TRUE(rc::check([&] {
    const std::string start = "a" + any_text();
    const std::string text = start + any_text();
    const PromptTokens all(caps, {}, text, {});
    const Position count = all.locate({.no_header = start}).prompt_end;
    RC_ASSERT(start.starts_with(spell(slice(all.tokens(), 0, count))));
    if (count == length(all.tokens())) return;
    RC_ASSERT(spell(slice(all.tokens(), 0, count + 1)).size() > start.size());
  }));
}

TEST(PromptTokens, AreMadeOnlyForWhatIsNewToTheScope) {
  const TemplateCaps caps(vocabulary(), kSpelling, 32 * kMiB);
  const auto tokenised = [&](Scope scope, const std::string& text) {
    const std::size_t before = caps.memo.bytes_tokenised();
    EXPECT_EQ(PromptTokens(caps, scope, text, {}).tokens(), tokenize(text));
    return caps.memo.bytes_tokenised() - before;
  };
  const std::string first = "<|im_start|>user\nbamo bami<|im_end|>\n";
  const std::string more = "<|im_start|>user\nbana";
  EXPECT_EQ(tokenised({}, first), first.size());
  EXPECT_EQ(tokenised({}, first + more), more.size());
  EXPECT_EQ(tokenised(hash("one"), first), first.size());
  EXPECT_EQ(tokenised(hash("two"), first), first.size());
  EXPECT_EQ(tokenised(hash("one"), first), 0U);
}

TEST(TokenMemo, ForgetsWhatDoesNotFit) {
  const TokenMemo memo(vocabulary(), 1000);
  for (int round = 0; round < 2; ++round) {
    for (int i = 100; i < 200; ++i) {
      EXPECT_EQ(memo.tokenize({}, std::to_string(i), false), tokenize(std::to_string(i)));
    }
  }
  EXPECT_EQ(memo.bytes_tokenised(), 2U * 100 * 3);
}

}  // namespace
}  // namespace reprise::chat
