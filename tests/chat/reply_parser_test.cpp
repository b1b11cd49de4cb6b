#include "chat/parse/reply_parser.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <utility>
#include <vector>

namespace reprise::chat {
namespace {

using Parts = std::pair<std::string, std::string>;

const ReplyFormat kThink;

Opening opening(bool thinking) {
  return thinking ? Opening::kOpened : Opening::kFresh;
}

Parts split_reply(std::string_view text, bool thinking = false,
                  const ReplyFormat& tags = kThink) {
  const Delta delta = ReplyParser(tags, opening(thinking)).finish(text);
  return {delta.reasoning, delta.content};
}

TEST(ReplyParser, SplitsALeadingBlock) {
  EXPECT_EQ(split_reply("\n<think>\na\n\nb\n</think>\n\nc \n"), Parts("a\n\nb", "c \n"));
  EXPECT_EQ(split_reply("a\n</think>\n\nb", /*thinking=*/true), Parts("a", "b"));
  EXPECT_EQ(split_reply("<think></think>b"), Parts("", "b"));
}

TEST(ReplyParser, LeavesOtherTextAsItIs) {
  for (const char* text : {"", "  a", "\n", "<thin", "<thing>", "a<think>b</think>"}) {
    EXPECT_EQ(split_reply(text), Parts("", text));
  }
  EXPECT_EQ(split_reply("<think>a</think>b</think>"), Parts("a", "b</think>"));
}

TEST(ReplyParser, KeepsReasoningThatWasCutShort) {
  EXPECT_EQ(split_reply("<think>a </th"), Parts("a </th", ""));
}

TEST(ReplyParser, ReleasesTextAsSoonAsItCannotBeATag) {
  ReplyParser parser(kThink, Opening::kOpened);
  EXPECT_EQ(parser.feed("a <").reasoning, "a");
  EXPECT_EQ(parser.feed("b").reasoning, " <b");
  EXPECT_EQ(parser.feed("</think>c ").content, "c ");
}

TEST(ReplyParser, DropsClosersOnlyWhereNoTextFollows) {
  const ReplyFormat format{.answers = {"<a>"}, .closers = {"</a>"}};
  EXPECT_EQ(split_reply("<a>b <a>c</a> d</a>\n", false, format), Parts("", "b <a>c</a> d"));
}

TEST(ReplyParser, GivesTheSameMessageHoweverTheTextIsCut) {
  EXPECT_TRUE(rc::check([](bool thinking, bool divides, bool anywhere) {
    const ReplyFormat tags{.answers = {"<to>"}, .closers = {"</to>"}, .close_divides = divides, .opens_anywhere = anywhere};
    const auto word =
        rc::gen::element<std::string>("<think>", "</think>", "<to>", "</to>", "</", "<", "a", " ", "\n");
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
