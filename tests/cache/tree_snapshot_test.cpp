#include "cache/index/tree_snapshot.h"

#include <gtest/gtest.h>

#include <tuple>

#include "cache/simulated.h"

namespace reprise::cache {
namespace {

constexpr Scope kOther{1, 2};

TEST(Scopes, ShareNothing) {
  for (const StateShape& shape : {kHybrid, kRecurrent, kAttention}) {
    SimulatedServer server(shape, 8 * kGiB, 2);
    const Tokens prompt = noise(1500, 0);
    server.serve(prompt);
    server.scope = kOther;
    EXPECT_EQ(server.tree.plan(prompt, {}, kOther).known, 0);
    EXPECT_EQ(server.serve(prompt, {}, {}, 1), 0);
    EXPECT_EQ(server.serve(prompt), 1499);
  }
}

TEST(Scopes, EraseOnlyTheirOwn) {
  SimulatedServer server(kHybrid, 8 * kGiB);
  const Tokens prompt = noise(1500, 0);
  server.serve(prompt);
  server.scope = kOther;
  server.serve(prompt);
  server.release(0, 0);
  server.tree.erase(prompt, kOther, 0);
  EXPECT_EQ(server.tree.plan(prompt, {}, kOther).known, 0);
  EXPECT_EQ(server.tree.plan(prompt, {}).resume, 1499);
}

TEST(Scopes, SeeOnlyTheirOwn) {
  SimulatedServer server(kHybrid, 8 * kGiB);
  server.serve(noise(1500, 0));
  EXPECT_FALSE(snapshot_by_scope(server.tree).contains(kOther));
  EXPECT_TRUE(other_branch(server.tree.radix(), noise(700, 0), kOther).empty());
}

TEST(TreeSnapshot, ShowsSpansWithTheirHomesAndCheckpoints) {
  SimulatedServer server(kHybrid, 8 * kGiB);
  server.serve(noise(1500, 0));
  server.serve(own_noise(100, 1));
  const TreeSnapshot picture = snapshot_by_scope(server.tree).at({});
  ASSERT_EQ(picture.size(), 3U);
  const auto expect = [&](std::size_t i, const SnapshotNode& node) {
    const SnapshotNode& drawn = picture[i];
    EXPECT_EQ(std::tie(drawn.parent, drawn.from, drawn.to, drawn.tier, drawn.checkpoints),
              std::tie(node.parent, node.from, node.to, node.tier, node.checkpoints));
  };
  expect(0, {std::nullopt, 0, 100, Tier::kEngine, {99, 100}});
  expect(1, {std::nullopt, 0, 1024, Tier::kRam, {512, 1024}});
  expect(2, {1, 1024, 1500, Tier::kRam, {1499, 1500}});
}

TEST(TreeSnapshot, ALargeTreeKeepsItsLatestPaths) {
  SimulatedServer server(kAttention, 8 * kGiB);
  for (unsigned chat = 0; chat < kMostSnapshotNodes + 10; ++chat) {
    server.serve(own_noise(chat < 10 ? 3 : 2, chat));
  }
  const TreeSnapshot picture = snapshot_by_scope(server.tree).at({});
  EXPECT_EQ(picture.size(), kMostSnapshotNodes);
  for (const SnapshotNode& node : picture) ASSERT_EQ(node.to, 2);
}

TEST(OtherWay, FollowsTheLatestPathAcrossSpans) {
  SimulatedServer server(kAttention, 8 * kGiB);
  const Tokens head = noise(kSpanTokens - 10, 0);
  const auto seen = [&] { return other_branch(server.tree.radix(), head + Tokens{1}, {}); };
  server.serve(head + own_noise(100, 1));
  EXPECT_EQ(seen(), own_noise(kExcerptTokens, 1));
  server.serve(head + own_noise(5, 2));
  EXPECT_EQ(seen(), own_noise(5, 2));
  server.serve(head + own_noise(100, 1));
  EXPECT_EQ(seen(), own_noise(kExcerptTokens, 1));
}

TEST(OtherWay, IsEmptyAtATip) {
  SimulatedServer server(kAttention, 8 * kGiB);
  server.serve(noise(100, 0));
  EXPECT_TRUE(other_branch(server.tree.radix(), noise(200, 0), {}).empty());
}

}  // namespace
}  // namespace reprise::cache
