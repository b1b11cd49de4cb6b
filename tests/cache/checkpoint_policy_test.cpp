#include "cache/policy/checkpoint_policy.h"

#include <gtest/gtest.h>

namespace reprise::cache {
namespace {

TEST(Placement, MarksTheForkAndTheBoundaries) {
  const Boundaries boundaries{.system_end = 100, .turn_start = 500, .prompt_end = 995};
  EXPECT_EQ(reasons_for_prompt(1000, boundaries, 300, true),
            (CheckpointReasons{{100, CheckpointReason::kSystemEnd},
                               {300, CheckpointReason::kFork},
                               {500, CheckpointReason::kTurn},
                               {995, CheckpointReason::kPromptEnd}}));
  EXPECT_EQ(reasons_for_prompt(1000, {}, 300, false),
            (CheckpointReasons{{999, CheckpointReason::kPromptEnd}}));
}

TEST(Placement, NearbyBoundariesShareACutButAForkHasItsOwn) {
  const CheckpointReasons reasons{{100, CheckpointReason::kSystemEnd},
                                  {205, CheckpointReason::kTurn},
                                  {400, CheckpointReason::kPromptEnd},
                                  {403, CheckpointReason::kTurn},
                                  {410, CheckpointReason::kFork}};
  EXPECT_EQ(choose_checkpoints(reasons, 200),
            (CheckpointReasons{{400, CheckpointReason::kTurn}, {410, CheckpointReason::kFork}}));
}

TEST(Placement, TheGridKeepsSavingUnderTwoPercent) {
  EXPECT_EQ(grid_step(512, 0.025, 0.01), 512);
  EXPECT_EQ(grid_step(512, 0.025, 0.001), 1536);
  EXPECT_EQ(grid_step(512, 0.025, 0), 512);
}

}  // namespace
}  // namespace reprise::cache
