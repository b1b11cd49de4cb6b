#include "cache/policy/checkpoint_policy.h"

#include <gtest/gtest.h>

namespace reprise::cache {
namespace {

TEST(Placement, MarksTheForkAndTheBoundaries) {
  const Boundaries boundaries{.system_end = 100, .turn_start = 500, .prompt_end = 995};
  EXPECT_EQ(mark_prompt(1000, boundaries, 300, true), (Marks{{100, Mark::kSystemEnd},
                                                             {300, Mark::kFork},
                                                             {500, Mark::kTurn},
                                                             {995, Mark::kPromptEnd}}));
  EXPECT_EQ(mark_prompt(1000, {}, 300, false), (Marks{{999, Mark::kPromptEnd}}));
}

TEST(Placement, NearbyBoundariesShareACutButAForkHasItsOwn) {
  const Marks marks{{100, Mark::kSystemEnd},
                    {205, Mark::kTurn},
                    {400, Mark::kPromptEnd},
                    {403, Mark::kTurn},
                    {410, Mark::kFork}};
  EXPECT_EQ(choose_cuts(marks, 200), (Marks{{400, Mark::kTurn}, {410, Mark::kFork}}));
}

TEST(Placement, TheGridKeepsSavingUnderTwoPercent) {
  EXPECT_EQ(grid_step(512, 0.025, 0.01), 512);
  EXPECT_EQ(grid_step(512, 0.025, 0.001), 1536);
  EXPECT_EQ(grid_step(512, 0.025, 0), 512);
}

}  // namespace
}  // namespace reprise::cache
