#include "scheduler/request/line_limits.h"

#include <gtest/gtest.h>

namespace reprise::scheduler {
namespace {

TEST(LineWatch, EndsBeforeALineThatIsIndentedLessWhereverPiecesAreCut) {
  LineWatch watch({.indent = 3});
  EXPECT_EQ(watch.ends_in("first\n ", 0), std::nullopt);
  EXPECT_EQ(watch.ends_in("\t  second", 0), std::nullopt);
  EXPECT_EQ(watch.ends_in(";\n  }", 0), 4);
}

TEST(LineWatch, WhenTimeIsUpItFinishesTheLine) {
  LineWatch watch({.seconds = 1});
  EXPECT_EQ(watch.ends_in("a\n", 0.5), std::nullopt);
  EXPECT_EQ(watch.ends_in("b", 2), std::nullopt);
  EXPECT_EQ(watch.ends_in(";\nc", 2), 2);
}

}  // namespace
}  // namespace reprise::scheduler
