#include "base/image.h"

#include <gtest/gtest.h>

#include "cache/simulated.h"

namespace reprise::cache {
namespace {

Tokens image(std::uint64_t number, Position cells) {
  return image_tokens({0, number}, cells, 10);
}

std::vector<Position> span_ends(const Path& path) {
  std::vector<Position> ends;
  for (const Segment& segment : path) ends.push_back(segment.to);
  return ends;
}

TEST(ImageTokens, TellTheirExtentAndTheirPositions) {
  const Tokens tokens = noise(3, 1) + image(1, 40) + image(1, 40) + noise(2, 2);
  EXPECT_EQ(next_image(tokens, 0), 3);
  EXPECT_EQ(next_image(tokens, 83), 85);
  EXPECT_EQ(cut_after(tokens, 4), 43);
  EXPECT_EQ(cut_before(tokens, 82), 43);
  EXPECT_EQ(count_positions(tokens), 25);
}

TEST(ImageTokens, NeverChangeSinceStoredEntreesHoldThem) {
  EXPECT_EQ(image_tokens({1, 2}, 5, 3),
            (Tokens{-1669637691, -740706567, -856058648, -67252108, -270024695}));
}

TEST(RadixTree, CutsNoSpanInsideAnImage) {
  RadixTree tree(1);
  const Tokens tokens =
      noise(1000, 1) + image(1, 100) + noise(20, 2) + image(2, 1500) + noise(5, 3);
  tree.extend(tree.held_by(0), tokens, {}, 0);
  EXPECT_EQ(span_ends(tree.held_by(0)), (std::vector{1000, 1120, 2620, 2625}));
}

TEST(RadixTree, ForksBeforeAnImageThatOnlyStartsAlike) {
  const Tokens text = noise(50, 1);
  std::vector<Tokens> paths(3, text + image(1, 40) + noise(5, 2));
  paths[1][60] ^= 1;
  paths[2][61] ^= 1;
  RadixTree tree(3);
  for (SequenceId sequence = 0; sequence < 3; ++sequence) {
    EXPECT_EQ(length(tree.match(paths[sequence], {})), sequence == 0 ? 0 : 50);
    tree.extend(tree.held_by(sequence), paths[sequence], {}, 0);
  }
  for (const Tokens& path : paths) EXPECT_EQ(length(tree.match(path, {})), 95);
}

TEST(Placement, MovesMarksOutOfImagesAndMarksTheirEnds) {
  const Tokens prompt = noise(10, 1) + image(1, 40) + noise(10, 2) + image(2, 40) + noise(10, 3);
  EXPECT_EQ(adjust_for_images({{30, CheckpointReason::kFork}, {109, CheckpointReason::kPromptEnd}},
                              prompt, {{51, {}}, {101, {}}}),
            (CheckpointReasons{{10, CheckpointReason::kFork},
                               {51, CheckpointReason::kGrid},
                               {101, CheckpointReason::kTurn},
                               {109, CheckpointReason::kPromptEnd}}));
}

}  // namespace
}  // namespace reprise::cache
