// Tests of what is drafted and verified. They need no model.
#include "scheduler/speculation/draft_policy.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "scheduler/speculation/reply_drafter.h"
#include "scheduler/speculation/step_costs.h"
#include "support/noise.h"

namespace reprise::scheduler {
namespace {

using testing::operator+;  // NOLINT(misc-unused-using-decls)
using Batches = std::vector<std::vector<PlannedRun>>;

std::vector<double> each_token_at(double cost) {
  return StepCosts(cost).verifying(128);
}

DraftOffer drafting(std::size_t tokens, double chance, Position pending = 1) {
  return {pending, 48, std::vector<double>(tokens, chance)};
}

Batches planned(const std::vector<DraftOffer>& replies, double token_cost, StepRules rules) {
  const std::vector<double> costs = each_token_at(token_cost);
  rules.costs = costs;
  return plan_step(replies, rules).batches;
}

constexpr StepRules kAttention{.room = 48};
constexpr StepRules kMarks{.room = 48, .is_recurrent = true};
constexpr StepRules kSnapshots{.room = 48, .is_recurrent = true, .snapshots = 3};

TEST(DraftPolicy, DraftsLessAsTokensCostMore) {
  const std::vector replies{drafting(48, 0.7)};
  EXPECT_EQ(planned(replies, 0.01, kAttention), (Batches{{{0, 9}}}));
  EXPECT_EQ(planned(replies, 0.3, kAttention), (Batches{{{0, 2}}}));
  EXPECT_EQ(planned(replies, 0.8, kAttention), (Batches{{{0, 0}}}));
}

TEST(DraftPolicy, TakesAWidthThatIsCheaperThanItsNeighbours) {
  const std::vector costs{0.0, 1.0, 1.9, 2.8, 1.5, 2.4};
  const StepPlan plan = plan_step(std::vector{drafting(8, 0.6)}, {costs, 48});
  EXPECT_EQ(plan.batches, (Batches{{{0, 3}}}));
}

TEST(DraftPolicy, GivesScarceRoomToTheLikeliestTokens) {
  EXPECT_EQ(planned({drafting(8, 0.7), drafting(8, 0.9)}, 0.01, {.room = 5}),
            (Batches{{{0, 1}, {1, 4}}}));
}

TEST(DraftPolicy, VerifiesNoDraftBelowTheLeastLength) {
  EXPECT_EQ(planned({drafting(8, 0.7)}, 0.3, {.room = 48, .least = 4}), (Batches{{{0, 4}}}));
  EXPECT_EQ(planned({drafting(3, 0.9)}, 0.1, {.room = 48, .least = 4}), (Batches{{{0, 0}}}));
}

TEST(DraftPolicy, StopsDraftingWhenTooManyTokensWouldBeRunAgain) {
  EXPECT_EQ(planned({drafting(1, 0.4)}, 0.2, kMarks), (Batches{{{0, 1}}}));
  EXPECT_EQ(planned({drafting(1, 0.4, 30)}, 0.2, kMarks), (Batches{{{0, 0}}}));
}

TEST(DraftPolicy, GivesALongRecurrentDraftABatchOfItsOwn) {
  const DraftOffer plain = drafting(0, 0);
  EXPECT_EQ(planned({plain, drafting(20, 0.99), plain}, 0.02, kMarks),
            (Batches{{{0}, {2}}, {{1, 20}}}));
  EXPECT_EQ(planned({plain, drafting(1, 0.6), plain}, 0.02, kMarks), (Batches{{{0}, {1}, {2}}}));
}

TEST(DraftPolicy, PadsShortDraftsWhereSnapshotsTakeThatBack) {
  EXPECT_EQ(planned({drafting(3, 0.8), drafting(1, 0.8)}, 0.02, kSnapshots),
            (Batches{{{0, 3}, {1, 1, 2}}}));
}

TEST(DraftPolicy, KeepsEveryPlanWithinItsRules) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  const auto random_under = [&](int end) { return static_cast<Position>(random() % end); };
  for (int round = 0; round < 500; ++round) {
    std::vector<double> costs{0};
    for (int tokens = 1; tokens <= 24; ++tokens)
      costs.push_back(1 + (0.001 * tokens * (1 + random_under(100))));
    const StepRules rules{costs, random_under(30), random_under(3), random_under(2) == 0,
                          2 * random_under(2)};
    std::vector<DraftOffer> replies(1 + random_under(5));
    for (DraftOffer& reply : replies) {
      reply = drafting(random_under(30), 0.5 + (0.01 * random_under(50)));
      reply.room = random_under(30);
      if (rules.is_recurrent && random_under(2) == 0) reply.pending += random_under(24);
    }
    std::vector<int> runs(replies.size());
    Position added = 0;
    for (const std::vector<PlannedRun>& batch : plan_step(replies, rules).batches) {
      std::vector<Position> widths;
      for (const auto& [index, drafted, padding] : batch) {
        const DraftOffer& reply = replies[index];
        ++runs[index];
        added += drafted + padding;
        widths.push_back(reply.pending + drafted + padding);
        ASSERT_LE(drafted + padding, reply.room);
        ASSERT_LE(drafted, std::ssize(reply.chances));
        ASSERT_TRUE(drafted == 0 || drafted >= rules.least);
        ASSERT_TRUE(rules.is_recurrent ? widths.back() == widths.front() : padding == 0);
      }
      ASSERT_TRUE(std::ranges::is_sorted(batch, {}, &PlannedRun::reply));
      ASSERT_LE(std::accumulate(widths.begin(), widths.end(), 0), 24);
    }
    ASSERT_LE(added, rules.room);
    ASSERT_EQ(runs, std::vector<int>(replies.size(), 1));
  }
}

TEST(DraftPolicy, AsksAModelOnlyWhereItBeatsLookup) {
  const std::vector<double> costs = each_token_at(0.02);
  const auto asked = [&](const DraftOffer& reply, double chance, double cost) {
    const std::vector<std::vector<double>> predicted{{chance, chance, chance}};
    return plan_model_draft({&reply, 1}, predicted, {costs, 48}, StepCosts(cost).model_drafting(3));
  };
  EXPECT_EQ(asked(drafting(1, 0.2), 0.8, 0.1), 3);
  EXPECT_EQ(asked(drafting(20, 0.9), 0.8, 0.1), 0);
  EXPECT_EQ(asked(drafting(1, 0.2), 0.2, 0.1), 0);
  EXPECT_EQ(asked(drafting(1, 0.2), 0.8, 1), 0);
}

TEST(StepCosts, LearnsEachWidthWhileTheMachineChangesSpeed) {
  const std::vector truth{0.0, 1.0, 1.9, 2.8, 1.5};
  StepCosts costs(std::nullopt);
  EXPECT_TRUE(costs.needs_timing(1));
  for (int step = 0; step < 400; ++step) {
    const Position tokens = step % 2 == 0 ? 1 : 2 + (step / 2 % 3);
    const double pause = step % 37 == 36 ? 20 : 1;
    costs.note_verifying(tokens, truth[tokens] * pause * (step < 200 ? 0.01 : 0.05));
  }
  EXPECT_FALSE(costs.needs_timing(1));
  const std::vector<double> learned = costs.verifying(4);
  for (Position tokens = 2; tokens <= 4; ++tokens)
    EXPECT_NEAR(learned[tokens] / learned[1], truth[tokens], 0.05);
}

TEST(StepCosts, TriesAWidthAgainThatOnceLookedDear) {
  StepCosts costs(std::nullopt);
  for (const Position tokens : {1, 1, 1, 2, 1, 2})
    costs.note_verifying(tokens, tokens == 1 ? 1 : 9);
  EXPECT_EQ(costs.verifying(2)[2], 9);
  for (int step = 0; step < 1000; ++step) costs.note_verifying(1, 1);
  EXPECT_LT(costs.verifying(2)[2], 1.1);
}

// Runs `drafts` steps of two tokens, each followed by a plain step that takes ten times too long.
StepCosts after_slow_returns(int drafts) {
  StepCosts costs(std::nullopt);
  for (int step = 0; step < 5; ++step) costs.note_verifying(1, 1);
  for (int draft = 0; draft < drafts; ++draft) {
    costs.note_verifying(2, 1.2);
    for (const double seconds : {10, 1, 1, 1, 1}) costs.note_verifying(1, seconds);
  }
  return costs;
}

TEST(StepCosts, TakesOnePauseForNoSurcharge) {
  EXPECT_LT(after_slow_returns(1).next_step(2, /*go_on=*/false)[2], 1.3);
}

TEST(StepCosts, TriesDraftsAgainThatASurchargeHasStopped) {
  StepCosts costs = after_slow_returns(2);
  EXPECT_GT(costs.next_step(2, /*go_on=*/false)[2], 10);
  for (int reply = 0; reply < 10; ++reply) {
    costs.lose_shape();
    costs.interrupt(1);
    for (int step = 0; step < 100; ++step) costs.note_verifying(1, 1);
  }
  EXPECT_LT(costs.next_step(2, /*go_on=*/false)[2], 1.3);
}

TEST(StepCosts, KeepsASurchargeWhileDraftsGoOn) {
  StepCosts costs = after_slow_returns(2);
  for (int step = 0; step < 1000; ++step) costs.note_verifying(2, 1.2);
  EXPECT_GT(costs.next_step(3, /*go_on=*/true)[3], 5);
}

class Chaining : public ::testing::Test {
 protected:
  DraftChain chain(Position most = 48) {
    drafter.follow(text, shared);
    return drafter.chain(text, most, shared, [](Token token) { return token == 0; });
  }

  AcceptanceRates shared{512};
  ReplyDrafter drafter;
  Tokens text;
};

TEST_F(Chaining, GoesRoundALoopAndStopsBeforeAnEndToken) {
  text = {9, 1, 2, 1, 2, 1};
  EXPECT_EQ(chain(5).tokens, (Tokens{2, 1, 2, 1, 2}));
  text = text + Tokens{3, 4, 5, 0, 6, 3};
  EXPECT_EQ(chain().tokens, (Tokens{4, 5}));
}

TEST_F(Chaining, LookupGoesOnFromTheGrammarAndTheModel) {
  text = {1, 2, 3, 4, 5, 0, 9};
  EXPECT_EQ(chain().tokens, Tokens{});
  drafter.set_forced({7, 1});
  drafter.set_model_draft({7, 1, 2}, shared);
  EXPECT_EQ(chain().tokens, (Tokens{7, 1, 2, 3, 4, 5}));
  text.push_back(7);
  EXPECT_EQ(chain().tokens, (Tokens{1, 2, 3, 4, 5}));
  text.push_back(8);
  EXPECT_EQ(chain().tokens, Tokens{});
}

TEST_F(Chaining, LearnsFromGuessesThatWereNeverVerified) {
  for (Token token = 1; token <= 200; ++token) text = text + Tokens{token, 1000 + token};
  text.push_back(1);
  const double at_first = chain().chances.at(0);
  for (Token token = 2; token <= 200; ++token) text = text + Tokens{2000 + token, token};
  EXPECT_EQ(chain().tokens, Tokens{});
  ReplyDrafter next;
  next.follow(text, shared);
  EXPECT_LT(next.chain(text, 1, shared, [](Token) { return false; }).chances.at(0), at_first / 10);
}

}  // namespace
}  // namespace reprise::scheduler
