#include <gtest/gtest.h>

#include "cache/simulated.h"

namespace reprise::cache {
namespace {

const Tokens kLabel{2001, 2002, 2003};

class Learning : public ::testing::Test {
 protected:
  // A grid would hide what is learned.
  Learning() { server.grid = 1'000'000; }

  // A chat whose system prompt has a date. Returns how many tokens below the date it reads.
  Position dated(unsigned project, unsigned day, Position head = 3000, Position tail = 2000) {
    const Tokens prompt = own_noise(head - 3, project) + kLabel + own_noise(6, 100 + day) +
                          noise(tail, 7) + noise(500 + (300 * static_cast<Position>(day)), project);
    return head - server.serve(prompt, {}, {.system_end = head + 6 + tail});
  }

  SimulatedServer server{kHybrid, 64 * kGiB};
};

TEST_F(Learning, ADateThatKeepsChangingIsCutForOnANewPath) {
  for (const unsigned day : {0, 1, 2}) dated(0, day);
  dated(1, 2, 3000, 900);
  EXPECT_EQ(dated(1, 3, 3000, 900), 0);
}

TEST_F(Learning, OneForkIsNoPattern) {
  for (const unsigned day : {0, 1}) dated(0, day);
  dated(1, 2);
  EXPECT_EQ(dated(1, 3), 3000);
}

TEST_F(Learning, ADateMovesWithItsLabel) {
  for (const unsigned day : {0, 1, 2}) dated(0, day);
  dated(1, 2, 7000);
  EXPECT_EQ(dated(1, 3, 7000), 0);
}

TEST_F(Learning, NoScopeLearnsFromAnother) {
  for (const unsigned day : {0, 1, 2}) dated(0, day);
  server.scope = {1, 2};
  dated(1, 2);
  EXPECT_EQ(dated(1, 3), 3000);
}

TEST_F(Learning, OnlySoManyScopesAreRemembered) {
  const Tokens prompt = noise(4000, 50) + kLabel + noise(5000, 51);
  const auto reasons = [&] { return server.tree.checkpoint_reasons(prompt, {}, 0, false).size(); };
  for (const unsigned day : {0, 1, 2}) dated(0, day);
  EXPECT_GT(reasons(), 1U);
  for (server.scope.low = 1; server.scope.low <= 256; ++server.scope.low) {
    for (const unsigned day : {0, 1}) server.serve(noise(40, 0) + own_noise(40, day));
  }
  EXPECT_EQ(reasons(), 1U);
}

TEST_F(Learning, NewChatsTeachNothing) {
  for (unsigned chat = 0; chat < 5; ++chat) {
    server.serve(noise(2997, 0) + kLabel + own_noise(500, chat), {}, {3000, 3000, 3400, 3490});
  }
  EXPECT_EQ(server.tree.checkpoint_reasons(kLabel + noise(8997, 1), {}, 0, false),
            (CheckpointReasons{{8999, CheckpointReason::kPromptEnd}}));
}

TEST_F(Learning, AChangingTailIsCutForAtAnyLength) {
  for (unsigned chat = 0; chat < 4; ++chat) {
    const Tokens head = own_noise(2000 + (700 * static_cast<Position>(chat)), chat) + kLabel;
    server.serve(head + own_noise(300, 10));
    EXPECT_EQ(server.serve(head + own_noise(300, 11)), chat < 2 ? 0 : length(head));
  }
}

// Tool results of uneven length, of which all but the last few are cut down.
Tokens pruned_chat(int results, int pruned) {
  Tokens chat = noise(1000, 0);
  for (int i = 0; i < results; ++i) {
    const Tokens result = i < pruned ? Tokens{9} : own_noise(200 + (i * 373 % 900), i);
    chat = chat + noise(100 + (i * 97 % 400), 100 + i) + Tokens{1, 2, 3} + result;
  }
  return chat;
}

TEST_F(Learning, TheFourthLastResultIsFoundByCountingTurns) {
  for (int results = 3; results < 14; ++results) {
    const Tokens chat = pruned_chat(results, results - 3);
    const Position known = server.tree.plan(chat, {}).known;
    const Position wasted = known - server.serve(chat);
    if (results == 6) {
      EXPECT_GT(wasted, 100);
    } else if (results > 6) {
      EXPECT_EQ(wasted, 0) << results;
    }
  }
}

TEST_F(Learning, ItsCheckpointOutlastsOthers) {
  for (const unsigned day : {0, 1, 2}) dated(0, day);
  server.grid = 512;
  dated(1, 20);
  server.budget = 14 * (kHybrid.checkpoint_bytes + kBlockOverhead);
  server.trim();
  EXPECT_EQ(dated(1, 21), 0);
}

}  // namespace
}  // namespace reprise::cache
