#include "cli/commands/check_exactness.h"

#include <gtest/gtest.h>

#include <string>

#include "support/models.h"
#include "support/noise.h"

namespace reprise::cli {
namespace {

constexpr Position kTokens = 400;

class Checking : public ::testing::TestWithParam<const char*> {
 protected:
  static CheckEngine check_engine() {
    return {testing::tiny_model(GetParam()), {.micro_batch = 128}, kTokens};
  }

  CheckEngine cold = check_engine();
  CheckEngine warm = check_engine();
  ColdPrefill reference = prefill_cold(cold, testing::noise(kTokens, 1));
};

TEST_P(Checking, ASoundRestorePassesAndItsControlDoesNot) {
  EXPECT_EQ(reference.has_window, GetParam() == std::string("window"));
  const Exactness found = compare_warm(warm, reference);
  EXPECT_TRUE(found.verdict() == Verdict::kIdentical ||
              (reference.has_window && found.verdict() == Verdict::kWithinRounding))
      << found.gap << " against " << found.bound;
  EXPECT_GT(found.control_gap, 0.01);
}

// Such a state loads and saves again unchanged, so only the logits can tell.
TEST_P(Checking, EitherPieceOfAnotherTextFails) {
  const SavedSequence right = reference.state;
  cold.clear();
  const SavedSequence wrong = prefill_cold(cold, testing::noise(kTokens, 2)).state;
  if (!right.spans.empty()) {
    reference.state = {right.end, wrong.spans, right.checkpoint};
    EXPECT_EQ(compare_warm(warm, reference).verdict(), Verdict::kDifferent);
  }
  if (right.checkpoint.size > 0) {
    warm.clear();
    reference.state = {right.end, right.spans, wrong.checkpoint};
    EXPECT_EQ(compare_warm(warm, reference).verdict(), Verdict::kDifferent);
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, Checking, testing::every_kind(), testing::kind_name);

TEST(Verdict, NeedsTheSameBytesAndAControlBeyondTheBound) {
  const auto verdict = [](Exactness found) { return found.verdict(); };
  EXPECT_EQ(verdict({.same_bytes = false, .control_gap = 1}), Verdict::kDifferent);
  EXPECT_EQ(verdict({.same_bytes = true}), Verdict::kInconclusive);
  EXPECT_EQ(verdict({.same_bytes = true, .gap = 0.1F, .control_gap = 0.2F, .bound = 0.3F}),
            Verdict::kInconclusive);
}

}  // namespace
}  // namespace reprise::cli
