#include "schedule/reply_text.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace reprise::schedule {
namespace {

TEST(ReplyText, HoldsBackHalfACharacter) {
  ReplyText text({});
  EXPECT_EQ(text.append("a\xF0\x9F"), "a");
  EXPECT_EQ(text.append("\x98"), "");
  EXPECT_EQ(text.append("\x80\xC3"), "😀");
  EXPECT_EQ(text.append("b\xFF"),
            "\xC3"
            "b\xFF");  // bytes that can never be whole pass
}

TEST(ReplyText, StopsAtTheFirstStopStringHoweverItIsCut) {
  const std::string reply = "an aab é</s>and STOP";
  for (std::size_t size = 1; size <= reply.size(); ++size) {
    ReplyText text({"STOP", "", "aaa", "é</s>"});
    std::string released;
    for (std::size_t at = 0; !text.stop(); at += size)
      released += text.append(reply.substr(at, size));
    EXPECT_EQ(released + text.flush(), "an aab ");
    EXPECT_EQ(text.stop(), "é</s>");
  }
}

TEST(ReplyText, ReleasesWhatDidNotBecomeAStopString) {
  ReplyText text({"STOP"});
  EXPECT_EQ(text.append("a ST"), "a ");
  EXPECT_EQ(text.append("ART STO"), "START ");
  EXPECT_EQ(text.flush(), "STO");
}

TEST(ReplyText, RefusesTooManyStopStrings) {
  EXPECT_THROW(ReplyText(std::vector<std::string>(257, "x")), Error);
}

}  // namespace
}  // namespace reprise::schedule
