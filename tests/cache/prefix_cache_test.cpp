#include <gtest/gtest.h>

#include "cache/simulated.h"

namespace reprise::cache {
namespace {

// Returns the conversation after `turns` tool calls.
Tokens tool_loop(SimulatedServer& server, Tokens chat, int turns, unsigned seed) {
  for (int turn = 0; turn < turns; ++turn) {
    const Tokens reply = noise(40, seed + (2 * turn));
    server.serve(chat, reply, {.prompt_end = length(chat) - 5});
    chat = chat + reply + noise(400, seed + (2 * turn) + 1);
  }
  return chat;
}

TEST(PrefixCache, ASecondForkAtOnePlacePrefillsNothingTwice) {
  SimulatedServer server(kHybrid, 8 * kGiB);
  const Tokens head = noise(1300, 1);
  server.serve(head + noise(900, 2));
  EXPECT_EQ(server.serve(head + noise(900, 3)), 1024);
  EXPECT_EQ(server.serve(head + noise(900, 4)), 1300);
}

TEST(PrefixCache, ARepeatResumesBelowItsLastToken) {
  for (const StateShape& shape : {kHybrid, kRecurrent, kAttention}) {
    SimulatedServer server(shape, 8 * kGiB);
    server.serve(noise(700, 1), noise(50, 2));
    EXPECT_EQ(server.serve(noise(700, 1)), 699);
  }
}

TEST(PrefixCache, SharedSpansAreStoredOnce) {
  SimulatedServer server(kAttention, 8 * kGiB);
  for (unsigned chat = 0; chat < 5; ++chat) server.serve(noise(5000, 0) + noise(100, 10 + chat));
  server.release(0, 0);
  EXPECT_EQ(server.ram_bytes(), kAttention.span_bytes(5500));
}

TEST(PrefixCache, AnotherChatsOutdatedCheckpointsGoFirst) {
  SimulatedServer server(kHybrid, 4 * kGiB);
  const Tokens long_chat = tool_loop(server, noise(25000, 0), 1, 100);
  tool_loop(server, noise(2000, 1), 10, 200);
  EXPECT_EQ(server.serve(long_chat), length(long_chat) - 400);
}

TEST(PrefixCache, TheIncomingChatSurvivesSavingTheOutgoingOne) {
  SimulatedServer server(kHybrid, 2 * kGiB);
  const Tokens incoming = noise(16000, 0);
  server.serve(incoming);
  server.serve(noise(25000, 1));
  EXPECT_GE(server.serve(incoming + noise(10, 2)), 15999);
}

TEST(PrefixCache, AResidentChatNeedsNoRoomForItsSpans) {
  SimulatedServer server(kHybrid, kGiB);  // its KV is 2.4 GiB
  const Tokens chat = noise(40000, 0);
  server.serve(chat);
  EXPECT_EQ(server.serve(chat + noise(10, 1)), 40000);
  EXPECT_GE(server.serve(first(chat, 30000) + noise(10, 2)), 30000 - (2 * 40000 / 6));
}

TEST(PrefixCache, AChatThatDoesNotFitKeepsItsHead) {
  SimulatedServer server(kAttention, kGiB);
  server.serve(noise(40000, 0));
  server.serve(noise(10, 1));
  EXPECT_EQ(server.serve(noise(40000, 0)), 15 * kSpanTokens);
}

TEST(PrefixCache, TheColderOfTwoChatsGoes) {
  SimulatedServer server(kAttention, kGiB);
  for (const unsigned chat : {0, 1, 0, 2, 3}) server.serve(noise(7000, chat));
  EXPECT_EQ(server.tree.plan(noise(7000, 0), {}).resume, 6999);
  EXPECT_LT(server.tree.plan(noise(7000, 1), {}).resume, 3000);
}

TEST(PrefixCache, ChatsThatTakeTurnsKeepWhatFits) {
  // Eight chats of 128 MiB: one is in the engine, and RAM has room for six and a half.
  for (const StateShape& shape : {kAttention, StateShape{64 << 10, 0, 1 << 20}}) {
    SimulatedServer server(shape, 13 * kGiB / 16);
    Position reused = 0;
    for (int round = 0; round < 6; ++round) {
      reused = 0;
      for (unsigned chat = 0; chat < 8; ++chat) reused += server.serve(own_noise(2048, chat));
    }
    EXPECT_GE(reused, 5 * 2048);
  }
}

TEST(PrefixCache, AChatThatIsOverdueMakesWay) {
  SimulatedServer server(kAttention, kGiB / 2);
  for (const unsigned chat : {0, 1, 2, 0, 1, 2}) server.serve(own_noise(2000, chat));
  for (int round = 0; round < 5; ++round) {
    for (const unsigned chat : {3, 4, 5, 6}) server.serve(own_noise(2000, chat));
  }
  for (const unsigned chat : {3, 4, 5, 6}) EXPECT_EQ(server.serve(own_noise(2000, chat)), 1999);
}

TEST(PrefixCache, ABranchThatItsChatHasLeftGoesBeforeAnOlderChat) {
  for (const bool is_resident : {true, false}) {
    SimulatedServer server(kAttention, kGiB);
    server.serve(noise(7000, 0));
    const Tokens head = noise(1024, 1);
    server.serve(head);
    server.serve(head + noise(7000, 2));
    if (!is_resident) server.release(0, 0);
    server.serve(head + noise(7000, 3));
    server.release(0, 0);
    EXPECT_EQ(server.tree.plan(noise(7000, 0), {}).resume, 6999);
    EXPECT_EQ(server.tree.plan(head + noise(7000, 3), {}).resume, 8023);
  }
}

TEST(PrefixCache, AChatThatWasCompactedGoesBeforeAnOlderChatButOneThatDelegatesStays) {
  for (const bool is_compacted : {true, false}) {
    SimulatedServer server(kAttention, kGiB);
    server.serve(own_noise(7000, 0));
    const Tokens system = own_noise(1024, 1);
    const Tokens chat = system + own_noise(3000, 2);
    server.serve(chat);
    server.serve(chat + own_noise(300, 3));
    server.release(0, 0);
    server.serve(chat + first(own_noise(300, 3), 100) + own_noise(3000, 4));  // forks in mid-span
    const Tokens next_system = is_compacted ? system : first(system, 100) + own_noise(924, 5);
    server.serve(next_system + own_noise(3500, 6), {}, {.system_end = 1024});
    server.release(0, 0);
    EXPECT_EQ(server.tree.plan(own_noise(7000, 0), {}).resume == 6999, is_compacted);
  }
}

TEST(PrefixCache, AFullCacheSavesFewGridCheckpoints) {
  SimulatedServer server(kRecurrent, 2 * kGiB);  // room for 13 checkpoints
  server.serve(noise(200 * server.grid, 0));
  EXPECT_LE(server.checkpoints_saved, 70);
  EXPECT_EQ(server.ram.size(), 13U);
}

TEST(PrefixCache, OneKeyCannotPushOutAnothersShare) {
  for (const StateShape& shape : {kHybrid, kAttention}) {
    for (const bool has_own_key : {true, false}) {
      SimulatedServer server(shape, 4 * kGiB);
      const Tokens quiet = own_noise(3000, 0);
      server.serve(quiet);
      for (unsigned chat = 1; chat < 150; ++chat) {
        server.scope = {1, chat};  // a new salt for each chat does not enlarge the tenant's share
        server.tenant = {has_own_key ? 1U : 0U, 0};
        server.serve(own_noise(3000, chat));
      }
      EXPECT_EQ(server.tree.plan(quiet + noise(1, 0), {}).resume, has_own_key ? 3000 : 0);
    }
  }
}

TEST(PrefixCache, OnlyCopiesAndUnmarkedCheckpointsCanBeSpared) {
  const std::size_t one = kHybrid.checkpoint_bytes;
  SimulatedServer server(kHybrid, 8 * kGiB);
  server.grid = 100'000;
  const Tokens chat = noise(6000, 0);
  server.serve(chat, noise(100, 1), {.system_end = 3000, .turn_start = 3100});
  EXPECT_TRUE(server.tree.can_spare(one, server.budget));
  EXPECT_FALSE(server.tree.can_spare(one, server.tree.bytes()));

  server.copy_finished_span(0);
  EXPECT_TRUE(server.tree.can_spare(2 * one, server.tree.bytes()));  // the copies take 320 MiB
  EXPECT_FALSE(server.tree.can_spare(3 * one, server.tree.bytes()));

  server.serve(chat + noise(100, 1) + noise(100, 2), {}, {.system_end = 3000});
  // The new request has turned the checkpoint at the old turn's start into a grid checkpoint.
  EXPECT_TRUE(server.tree.can_spare(3 * one, server.tree.bytes()));
}

TEST(PrefixCache, ALargeTreeIsTrimmedFromSamples) {
  for (const StateShape& shape : {kHybrid, kAttention}) {
    SimulatedServer server(shape, 1000 * kGiB);
    const Tokens system = noise(100, 0);
    constexpr unsigned kChats = 2300;
    const auto chat = [&](unsigned number) { return system + own_noise(20, number); };
    for (unsigned number = 0; number < kChats; ++number) {
      server.serve(chat(number), {}, {.system_end = 100});
    }
    server.release(0, 0);
    server.budget = server.tree.bytes() / 20 * 19;
    server.trim();
    EXPECT_LE(server.tree.bytes(), server.budget);
    EXPECT_GE(server.tree.bytes(), server.budget - (2 * kHybrid.checkpoint_bytes));
    for (unsigned number = kChats / 2; number < kChats; ++number) {
      ASSERT_GE(server.tree.plan(chat(number) + noise(1, 0), {}).resume, 120);
    }
    EXPECT_EQ(server.tree.plan(chat(kChats), {}).resume, 100);
  }
}

}  // namespace
}  // namespace reprise::cache
