#include "scheduler/request/line_limit_checker.h"

#include <gtest/gtest.h>

namespace reprise::scheduler {
namespace {

TEST(LineLimitChecker, EndsBeforeALineThatIsIndentedLessWhereverPiecesAreCut) {
  LineLimitChecker watch({.indent = 3});
  EXPECT_EQ(watch.append("first\n ", 0), std::nullopt);
  EXPECT_EQ(watch.append("\t  second", 0), std::nullopt);
  EXPECT_EQ(watch.append(";\n  }", 0), 4);
}

TEST(LineLimitChecker, WhenTimeIsUpItFinishesTheLine) {
  LineLimitChecker watch({.seconds = 1});
  EXPECT_EQ(watch.append("a\n", 0.5), std::nullopt);
  EXPECT_EQ(watch.append("b", 2), std::nullopt);
  EXPECT_EQ(watch.append(";\nc", 2), 2);
}

}  // namespace
}  // namespace reprise::scheduler
