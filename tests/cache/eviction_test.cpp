#include "cache/policy/eviction.h"

#include <gtest/gtest.h>

#include <set>

namespace reprise::cache {
namespace {

// One path of checkpoints whose tip is pinned.
std::vector<EvictionCandidate> path(const std::vector<Position>& positions) {
  std::vector<EvictionCandidate> candidates;
  for (const Position position : positions) {
    EvictionCandidate candidate{.position = position, .bytes = 100, .heat = 1};
    if (!candidates.empty()) candidate.previous = candidates.size() - 1;
    candidates.push_back(candidate);
  }
  candidates.back().fixed = true;
  return candidates;
}

TEST(Eviction, ThinsWhereTheGapsAreSmallest) {
  EXPECT_EQ(choose_victims(path({1000, 2000, 2300, 2600, 4000}), 512), std::vector<std::size_t>{2});
}

TEST(Eviction, ThinsTheMiddleOfAPathBeforeItsEnds) {
  EXPECT_EQ(choose_victims(path({4000, 8000, 12000, 16000, 20000, 24000}), 512),
            std::vector<std::size_t>{1});
}

TEST(Eviction, AllOfALongSystemPromptCountsAsTheStart) {
  std::vector<EvictionCandidate> candidates = path({4000, 8000, 12000, 16000, 20000, 24000, 28000});
  EXPECT_LT(candidates[choose_victims(candidates, 512).at(0)].position, 16000);
  for (EvictionCandidate& candidate : candidates) candidate.opening = 16000;
  EXPECT_GE(candidates[choose_victims(candidates, 512).at(0)].position, 16000);
}

TEST(Eviction, SparesACheckpointThatIsWanted) {
  std::vector<EvictionCandidate> candidates = path({1000, 2000, 2300, 2600, 4000});
  candidates[2].wanted = 0.5;
  EXPECT_EQ(choose_victims(candidates, 512), std::vector<std::size_t>{1});
}

TEST(Eviction, TheGapBoundOverridesTheProduct) {
  // The first has the smallest product, but would open a gap of 2001 where 2n/k is 2000.
  std::vector<EvictionCandidate> candidates = path({2000, 2001, 3000, 3500, 4000});
  candidates[1].wanted = 100;
  EXPECT_EQ(choose_victims(candidates, 512), std::vector<std::size_t>{3});
}

TEST(Eviction, LeavesWhatIsFixed) {
  EXPECT_TRUE(choose_victims(path({1000}), 512).empty());
}

TEST(Eviction, ALargeTreeGivesSeveralVictimsThatAreNotNeighbours) {
  std::vector<Position> positions;
  for (Position at = 100; at <= 100000; at += 100) positions.push_back(at);
  const std::vector<std::size_t> victims = choose_victims(path(positions), 512);
  const std::set taken(victims.begin(), victims.end());
  EXPECT_GE(victims.size(), 8);
  for (const std::size_t victim : victims) EXPECT_FALSE(taken.contains(victim + 1));
}

}  // namespace
}  // namespace reprise::cache
