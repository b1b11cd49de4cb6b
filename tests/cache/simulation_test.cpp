#include <gtest/gtest.h>

#include "simulate/agents.h"
#include "simulate/baselines.h"
#include "simulate/simulated_server.h"
#include "simulate/workloads.h"

namespace reprise::simulate {
namespace {

constexpr std::size_t kMiB = kGiB / 1024;

TEST(Simulation, TheBenchmarkWorkloadsWasteLittle) {
  std::int64_t roomy = 0;
  std::int64_t tight = 0;
  for (const auto& [name, trace] : workloads()) {
    const ReplayResult outcome = replay(trace, {kTinyHybrid, 64 * kMiB, 512});
    EXPECT_LE(outcome.worst, 512) << name;
    roomy += outcome.wasted;
    tight += replay(trace, {kTinyHybrid, 32 * kMiB, 512}).wasted;
  }
  EXPECT_LE(roomy, 1000);
  EXPECT_LE(tight, 15'000);
}

TEST(Simulation, TheBaselinesAgreeWithAWorkedExample) {
  // Three prompts of 1,000 tokens take turns, and RAM holds one. The third turn must evict one of
  // the first two, and so on at every other turn. A repeated prompt always prefills its last token.
  Trace trace;
  const Texts prompts{trace.text(1000), trace.text(1000), trace.text(1000)};
  for (std::size_t turn = 0; turn < 9; ++turn) trace.add({prompts[turn % 3]}, {}, {});
  const simulate::Setup setup{{.token_bytes = 1}, 1000, 512};
  EXPECT_EQ(trace.needed(), 3000);
  EXPECT_EQ(least_waste(trace, setup), 3000);
  EXPECT_EQ(wasted_by_lru(trace, setup), 6000);
  EXPECT_EQ(wasted_by_lru(trace, {setup.shape, 3000, 512}), 6);
}

// What edits, new dates and compactions leave behind must not push out the live path's checkpoints.
TEST(Simulation, OneAgentWithRamToSpareWastesNoMoreThanWithLru) {
  const simulate::Setup setup{kHybrid, 24 * kGiB, 2048};
  std::int64_t wasted = 0;
  std::int64_t by_lru = 0;
  for (const unsigned seed : {1, 2}) {
    const Trace trace = record(kMixes.front(), 300, seed);
    wasted += replay(trace, setup).wasted;
    by_lru += wasted_by_lru(trace, setup);
  }
  EXPECT_LE(wasted, by_lru);
}

TEST(Simulation, RandomAgentsWasteLessThanWithLruAndNoLessThanTheBound) {
  for (const StateShape& shape : {kHybrid, kAttention}) {
    std::int64_t wasted = 0;
    std::int64_t by_lru = 0;
    for (Mix mix : kMixes) {
      mix.context = 50'000;
      const Trace trace = record(mix, 60, 1);
      const simulate::Setup setup{shape, 5 * kGiB, 2048};
      const ReplayResult outcome = replay(trace, setup);
      EXPECT_GE(outcome.wasted, least_waste(trace, setup)) << mix.name;
      wasted += outcome.wasted;
      by_lru += wasted_by_lru(trace, setup);
    }
    EXPECT_LT(wasted, by_lru);
  }
}

}  // namespace
}  // namespace reprise::simulate
