#include "chat/parse/reply_parser.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <utility>
#include <vector>

namespace reprise::chat {
namespace {

using Parts = std::pair<std::string, std::string>;

Opening opening(bool thinking) {
  return thinking ? Opening::kOpened : Opening::kFresh;
}

Parts split_reply(std::string_view text, bool thinking = false,
                  const ReasoningTags& tags = kThinkTags) {
  const Delta delta = ReplyParser(tags, opening(thinking)).finish(text);
  return {delta.reasoning, delta.content};
}

TEST(ReplyParser, SplitsALeadingBlock) {
  EXPECT_EQ(split_reply("\n<think>\na\n\nb\n</think>\n\nc \n"), Parts("a\n\nb", "c \n"));
  EXPECT_EQ(split_reply("a\n</think>\n\nb", /*thinking=*/true), Parts("a", "b"));
  EXPECT_EQ(split_reply("<think></think>b"), Parts("", "b"));
}

TEST(ReplyParser, LeavesOtherTextAsItIs) {
  for (const char* text : {"", "  a", "\n", "<thin", "<thing>", "a<think>b</think>", "</think>"}) {
    EXPECT_EQ(split_reply(text), Parts("", text));
  }
  EXPECT_EQ(split_reply("<think>a</think>b</think>"), Parts("a", "b</think>"));
}

TEST(ReplyParser, KeepsReasoningThatWasCutShort) {
  EXPECT_EQ(split_reply("<think>a </th"), Parts("a </th", ""));
}

TEST(ReplyParser, ReleasesTextAsSoonAsItCannotBeATag) {
  ReplyParser parser(kThinkTags, Opening::kOpened);
  EXPECT_EQ(parser.feed("a <").reasoning, "a");
  EXPECT_EQ(parser.feed("b").reasoning, " <b");
  EXPECT_EQ(parser.feed("</think>c ").content, "c ");
}

TEST(ReplyParser, TakesItsTagsFromTheTemplate) {
  const ReasoningTags gemma = reasoning_tags("{{ '<|channel>thought\\n' }}");
  EXPECT_EQ(split_reply("<|channel>thought\na\n<channel|>b", false, gemma), Parts("a", "b"));
  const ReasoningTags harmony = reasoning_tags("<|channel|>analysis<|message|>");
  const std::string answer = "<|channel|>final<|message|>b";
  EXPECT_EQ(split_reply(answer, false, harmony), Parts("", "b"));
  EXPECT_EQ(split_reply("<|channel|>analysis<|message|>a<|end|><|start|>assistant" + answer, false,
                        harmony),
            Parts("a", "b"));
}

TEST(ReplyParser, GivesTheSameMessageHoweverTheTextIsCut) {
  EXPECT_TRUE(rc::check([](bool thinking, bool with_answer_tag) {
    const ReasoningTags tags{"<think>", "</think>", with_answer_tag ? "<to>" : ""};
    const auto word =
        rc::gen::element<std::string>("<think>", "</think>", "<to>", "</", "<", "a", " ", "\n");
    std::string text;
    for (const auto& more : *rc::gen::container<std::vector<std::string>>(word)) text += more;

    ReplyParser parser(tags, opening(thinking));
    Parts streamed;
    for (std::size_t at = 0, size = 0; at <= text.size(); at += size) {
      size = *rc::gen::inRange<std::size_t>(1, 9);
      const std::string piece = text.substr(at, size);
      const Delta delta = at + size > text.size() ? parser.finish(piece) : parser.feed(piece);
      streamed.first += delta.reasoning;
      streamed.second += delta.content;
    }
    RC_ASSERT(streamed == split_reply(text, thinking, tags));
  }));
}

}  // namespace
}  // namespace reprise::chat
