#include <gtest/gtest.h>

#include <vector>

#include "server/router/model_field.h"
#include "server/router/model_pool.h"
#include "server/router/swap_plan.h"

namespace reprise::server {
namespace {

constexpr ModelUse kOff;
constexpr ModelUse kIdle{ModelPhase::kLoaded, 0, 5};
constexpr ModelUse kLongIdle{ModelPhase::kLoaded, 0, 1};
constexpr ModelUse kBusy{ModelPhase::kLoaded, 1, 0};
constexpr ModelUse kLeaving{ModelPhase::kStopping};

SwapPlan swaps(const std::vector<ModelUse>& models, const std::vector<std::size_t>& queue,
               int most) {
  return plan_swaps(models, queue, most);
}

TEST(SwapPlan, StartsAModelOnceWhileThereIsRoom) {
  EXPECT_EQ(swaps({kOff, kIdle, kOff}, {0, 0, 1, 2}, 0),
            (SwapPlan{.admitted = {2}, .started = {0, 2}}));
  EXPECT_EQ(swaps({kOff, kOff}, {1, 0}, 1), SwapPlan{.started = {1}});
}

TEST(SwapPlan, StopsOneIdleModelForAllThatWaitForAnother) {
  EXPECT_EQ(swaps({kBusy, kIdle, kLongIdle, kOff}, {3, 3}, 3), SwapPlan{.stopped = {2}});
  EXPECT_EQ(swaps({kBusy, kIdle, kLeaving, kOff}, {3, 3}, 3), SwapPlan());
  EXPECT_EQ(swaps({kIdle, kLeaving}, {1}, 2), SwapPlan());
}

TEST(SwapPlan, LetsNoLaterRequestKeepABusyModelLoaded) {
  EXPECT_EQ(swaps({kBusy, kOff}, {0, 1}, 1), SwapPlan{.admitted = {0}});
  EXPECT_EQ(swaps({kBusy, kOff}, {1, 0}, 1), SwapPlan());
}

TEST(SwapPlan, GivesUpALoadUnlessAnEarlierRequestWaitsForIt) {
  constexpr ModelUse kLoading{ModelPhase::kLoading};
  EXPECT_EQ(swaps({kLoading, kOff}, {1}, 1), SwapPlan{.stopped = {0}});
  EXPECT_EQ(swaps({kLoading, kOff}, {0, 1}, 1), SwapPlan());
}

// The model is a program that neither listens nor hears that it is to stop.
TEST(ModelPool, WaitsForALoadAndForAStopOnlySoLong) {
  const std::optional<std::filesystem::path> sleep = find_program("sleep");
  if (!sleep) GTEST_SKIP() << "needs `sleep` on PATH";
  const RouterOptions options{
      .list_models = [] { return std::vector<ModelEntry>{{.name = "a"}}; },
      .command = [&](const auto&, const auto&) { return ProcessOptions{*sleep, {"600"}}; },
      .longest_wait = std::chrono::seconds(1),
      .longest_stop = std::chrono::seconds(1)};
  const Stopwatch watch;
  {
    ModelPool pool(options);
    ModelPool::Lease lease(pool, "a", /*loads=*/true, std::nullopt);
    EXPECT_THROW(lease.wait(std::chrono::hours(1), [] { return false; }), Error);
  }
  EXPECT_LT(watch.seconds(), 600);
}

TEST(ModelField, IsTheObjectsOwnMember) {
  EXPECT_EQ(model_field(R"({"a": "model", "b": {"model": "x"}, "c": ["\\", "\"model\": \"y"],
                            "model" : "caf\u00e9"})"),
            "café");
  for (const char* none : {"", "[", R"({"model": 1})", R"({"model": ["a"]})", R"({"model": "a)",
                           R"(["model", "a"])", R"({"a": "model", "b": "c"})"}) {
    EXPECT_EQ(model_field(none), "") << none;
  }
}

}  // namespace
}  // namespace reprise::server
