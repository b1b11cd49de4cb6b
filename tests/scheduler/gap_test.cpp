// The exactness tests rest on gap(), so a NaN must never pass for a small difference.
#include "scheduler/stepper.h"
#include "support/logits.h"

namespace reprise::scheduler {
namespace {

Answer answer_with(const Logits& logprobs) {
  Answer answer;
  Choice& choice = answer.choices.emplace_back();
  for (Token token = 0; const float logprob : logprobs)
    choice.top.push_back({.token = token++, .logprob = logprob});
  return answer;
}

TEST(Gap, IsInfiniteAtANaNAndZeroAtEqualInfinities) {
  const auto expect_gap = [](const Logits& a, const Logits& b, float expected) {
    EXPECT_EQ(reprise::testing::gap(a, b), expected);
    EXPECT_EQ(gap(answer_with(a), answer_with(b)), expected);
  };
  expect_gap({-1, NAN, -3}, {-1, -2, -4}, INFINITY);
  expect_gap({-1, -2, -4}, {-1, NAN, -3}, INFINITY);
  expect_gap({NAN}, {NAN}, INFINITY);
  expect_gap({-INFINITY, -3}, {-INFINITY, -4}, 1);
}

}  // namespace
}  // namespace reprise::scheduler
