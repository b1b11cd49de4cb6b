// Tests what the tree knows beyond RAM: the blocks on the disk and in the bucket, and tombstones,
// which are nodes that have tokens but no state.
#include <gtest/gtest.h>

#include "cache/index/tree_snapshot.h"
#include "cache/simulated.h"

namespace reprise::cache {
namespace {

constexpr PlanOptions kToDisk{Tier::kDisk};

void remember(PrefixCache& tree, const Tokens& prompt) {
  tree.record(prompt, {}, {.prompt_size = length(prompt), .held = length(prompt)});
}

TEST(Tiers, OnePlanTakesEachPartFromTheNearest) {
  SimulatedServer server(kHybrid, 8 * kGiB);
  const Tokens chat = noise(5000, 0);
  server.serve(first(chat, 1500));
  server.release(0, 0);
  server.tree.apply_lookup(chat, {}, {Tier::kDisk, 4000, {1000, 3000}});
  server.tree.apply_lookup(chat, {}, {Tier::kBucket, 4900, {1000, 3000, 4800}});

  EXPECT_EQ(server.tree.plan(chat, {}).resume, 1500);
  const Plan plan = server.tree.plan(chat, {}, {}, kToDisk);
  EXPECT_EQ(std::tuple(plan.tier, plan.loaded, plan.resume, plan.known),
            std::tuple(Tier::kDisk, 1500, 3000, 4000));
  EXPECT_EQ(server.tree.plan(chat, {}, {}, {Tier::kBucket}).resume, 4800);

  const Plan slow = server.tree.plan(chat, {}, {}, {Tier::kBucket, 1e-3, 1e-9, 1e-6});
  EXPECT_EQ(std::tuple(slow.resume, slow.too_slow), std::tuple(3000, Tier::kBucket));
}

TEST(Tiers, ALookUpOverrulesAllButLaterWrites) {
  PrefixCache tree(kAttention, 1);
  const Tokens chat = noise(3000, 0);
  tree.apply_lookup(chat, {}, {Tier::kDisk, 2500});
  tree.note_write({tree.radix().match(chat, {})[1].node->id}, 7);
  tree.apply_lookup(chat, {}, {.covered = 1024, .as_of = 6});
  EXPECT_EQ(tree.plan(chat, {}, {}, kToDisk).resume, 2048);
  tree.apply_lookup(chat, {}, {.covered = 700, .as_of = 7});
  EXPECT_EQ(tree.plan(chat, {}, {}, kToDisk).resume, 700);
}

TEST(Tombstones, KeepTheTokensOfWhatWasEvicted) {
  SimulatedServer server(kHybrid, 0);
  server.serve(noise(1500, 0));
  server.serve(own_noise(10, 1));
  const Tokens edited = noise(1200, 0) + own_noise(10, 2);
  const Plan plan = server.tree.plan(edited, {});
  EXPECT_EQ(std::tuple(plan.seen, plan.known, plan.forks), std::tuple(1200, 0, true));
  const Precedent found = server.tree.history().precedent(edited, {});
  EXPECT_EQ(noise(1200, 0) + found.nearest.other_branch,
            noise(1200 + EarlierPath::kMostOtherTokens, 0));
  EXPECT_EQ(std::tuple(found.paths_since, found.tokens_since), std::tuple(2, 1510));
  EXPECT_EQ(server.tree.history().precedent(edited, {0, 1}).nearest.past_request, nullptr);
}

TEST(Tombstones, KeepOneRequestOfAConversationThatGrows) {
  PrefixCache tree(kAttention, 1);
  for (Position size = 1; size < 5; ++size) remember(tree, noise(size, 0));
  EXPECT_EQ(tree.history().precedent(noise(2, 0), {}).recent.size(), 1);
}

TEST(Tombstones, HaveSeenOnlyWhatWasPrefilledBeforeAHangUp) {
  PrefixCache tree(kAttention, 1);
  tree.record(noise(4, 0), {}, {.prompt_size = 4, .held = 2});
  EXPECT_EQ(tree.history().precedent(noise(4, 0), {}).nearest.shared, 4);
  EXPECT_EQ(tree.history().precedent(noise(4, 0), {}).seen, 2);
}

TEST(Tombstones, AreBounded) {
  PrefixCache tree(kAttention, 1);
  for (unsigned chat = 0; chat < 3000; ++chat) remember(tree, own_noise(3, chat));
  EXPECT_LT(tree.radix().nodes().size(), 1500);
  EXPECT_EQ(tree.history().precedent(own_noise(3, 0), {}).seen, 0);
  EXPECT_EQ(tree.history().precedent(own_noise(3, 2000), {}).seen, 3);
}

TEST(Erasing, TakesAConversationsOtherBranchesAndSparesAnother) {
  SimulatedServer server(kHybrid, 8 * kGiB);
  const Tokens system = noise(300, 0);
  const Tokens opening = system + own_noise(100, 1);
  const Tokens other = system + own_noise(100, 2);
  const Tokens chat = opening + own_noise(900, 4);
  for (const Tokens& prompt : {opening, opening + own_noise(900, 3), other, chat})
    server.serve(prompt);
  const Position keep = server.tree.history().shared_prefix(chat, {}).shared;
  EXPECT_EQ(keep, 300);

  server.serve(other + noise(1, 0));
  server.tree.erase(chat, {}, keep);
  std::size_t tokens = 0;
  for (const Node* node : server.tree.radix().nodes()) tokens += node->tokens.size();
  EXPECT_EQ(tokens, other.size() + 1);
  EXPECT_EQ(server.tree.history().precedent(chat, {}).nearest.shared, 300);
}

}  // namespace
}  // namespace reprise::cache
