#include "scheduler/request/stop_checker.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace reprise::scheduler {
namespace {

TEST(StopChecker, HoldsBackHalfACharacter) {
  StopChecker text({});
  EXPECT_EQ(text.append("a\xF0\x9F"), "a");
  EXPECT_EQ(text.append("\x98"), "");
  EXPECT_EQ(text.append("\x80\xC3"), "😀");
  EXPECT_EQ(text.append("b\xFF"),
            "\xC3"
            "b\xFF");  // bytes that can never be whole pass
}

TEST(StopChecker, StopsAtTheFirstStopStringHoweverItIsCut) {
  const std::string reply = "an aab é</s>and STOP";
  for (std::size_t size = 1; size <= reply.size(); ++size) {
    StopChecker text({"STOP", "", "aaa", "é</s>"});
    std::string released;
    for (std::size_t at = 0; !text.stop(); at += size)
      released += text.append(reply.substr(at, size));
    EXPECT_EQ(released + text.flush(), "an aab ");
    EXPECT_EQ(text.stop(), "é</s>");
  }
}

TEST(StopChecker, ReleasesWhatDidNotBecomeAStopString) {
  StopChecker text({"STOP"});
  EXPECT_EQ(text.append("a ST"), "a ");
  EXPECT_EQ(text.append("ART STO"), "START ");
  EXPECT_EQ(text.flush(), "STO");
}

TEST(StopChecker, RefusesTooManyStopStrings) {
  EXPECT_THROW(StopChecker(std::vector<std::string>(257, "x")), Error);
}

}  // namespace
}  // namespace reprise::scheduler
