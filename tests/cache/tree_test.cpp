#include <gtest/gtest.h>

#include "cache/paper_server.h"

namespace reprise::cache {
namespace {

using testing::first;
using testing::noise;
using testing::operator+;

// Returns the conversation after `turns` tool calls.
Tokens tool_loop(PaperServer& server, Tokens chat, int turns, unsigned seed) {
  for (int turn = 0; turn < turns; ++turn) {
    const Tokens reply = noise(40, seed + (2 * turn));
    server.serve(chat, reply, {.prompt_end = length(chat) - 5});
    chat = chat + reply + noise(400, seed + (2 * turn) + 1);
  }
  return chat;
}

TEST(Tree, ASecondForkAtOnePlaceReadsNothingTwice) {
  PaperServer server(kHybrid, 8 * kGiB);
  const Tokens head = noise(1300, 1);
  server.serve(head + noise(900, 2));
  EXPECT_EQ(server.serve(head + noise(900, 3)), 1024);
  EXPECT_EQ(server.serve(head + noise(900, 4)), 1300);
}

TEST(Tree, ARepeatResumesBelowItsLastToken) {
  for (const StateShape& shape : {kHybrid, kRecurrent, kAttention}) {
    PaperServer server(shape, 8 * kGiB);
    server.serve(noise(700, 1), noise(50, 2));
    EXPECT_EQ(server.serve(noise(700, 1)), 699);
  }
}

TEST(Tree, SharedSpansAreStoredOnce) {
  PaperServer server(kAttention, 8 * kGiB);
  for (unsigned chat = 0; chat < 5; ++chat) server.serve(noise(5000, 0) + noise(100, 10 + chat));
  server.release(0, 0);
  EXPECT_EQ(server.ram_bytes(), kAttention.span_bytes(5500));
}

TEST(Tree, AnotherChatsOutdatedCheckpointsGoFirst) {
  PaperServer server(kHybrid, 4 * kGiB);
  const Tokens long_chat = tool_loop(server, noise(25000, 0), 1, 100);
  tool_loop(server, noise(2000, 1), 10, 200);
  EXPECT_EQ(server.serve(long_chat), length(long_chat) - 400);
}

TEST(Tree, TheIncomingChatSurvivesSavingTheOutgoingOne) {
  PaperServer server(kHybrid, 2 * kGiB);
  const Tokens incoming = noise(16000, 0);
  server.serve(incoming);
  server.serve(noise(25000, 1));
  EXPECT_GE(server.serve(incoming + noise(10, 2)), 15999);
}

TEST(Tree, AResidentChatNeedsNoRoomForItsSpans) {
  PaperServer server(kHybrid, kGiB);  // its KV is 2.4 GiB
  const Tokens chat = noise(40000, 0);
  server.serve(chat);
  EXPECT_EQ(server.serve(chat + noise(10, 1)), 40000);
  EXPECT_GE(server.serve(first(chat, 30000) + noise(10, 2)), 30000 - (2 * 40000 / 6));
}

TEST(Tree, AChatThatDoesNotFitKeepsItsHead) {
  PaperServer server(kAttention, kGiB);
  server.serve(noise(40000, 0));
  server.serve(noise(10, 1));
  EXPECT_EQ(server.serve(noise(40000, 0)), 15 * kSpanTokens);
}

TEST(Tree, TheColderOfTwoChatsGoes) {
  PaperServer server(kAttention, kGiB);
  for (const unsigned chat : {0, 1, 0, 2, 3}) server.serve(noise(7000, chat));
  EXPECT_EQ(server.tree.plan(noise(7000, 0), {}).resume, 6999);
  EXPECT_LT(server.tree.plan(noise(7000, 1), {}).resume, 3000);
}

}  // namespace
}  // namespace reprise::cache
