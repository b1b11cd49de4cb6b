#include "cli/download/progress_bar.h"

#include <gmock/gmock.h>

#include "base/bytes.h"

namespace reprise::cli {
namespace {

struct DownloadClock : Clock {
  double now() const override { return seconds; }
  double seconds = 0;
};

TEST(ProgressBar, ShowsTheSpeedOfThisRunAndTheTimeLeft) {
  DownloadClock clock;
  ProgressBar bar("model-Q4_K_M.gguf", 4096 * kMiB, clock);
  bar.show(1024 * kMiB);  // from an earlier run
  EXPECT_EQ(bar.line(), "model-Q4_K_M.gguf [==        ] 25% of 4.0 GiB");
  clock.seconds = 2;
  bar.show(1056 * kMiB);
  EXPECT_EQ(bar.line(), "model-Q4_K_M.gguf [==        ] 25% of 4.0 GiB, 16.0 MiB/s, 3:10 left");
}

TEST(ProgressBar, FollowsAChangeOfSpeedWithinOneLine) {
  DownloadClock clock;
  ProgressBar bar(std::string(90, 'x'), 100'000 * kMiB, clock);
  std::uint64_t done = 0;
  for (int second = 0; second < 60; ++second) {
    clock.seconds = second;
    bar.show(done += second < 40 ? 1000 * kMiB : kMiB);
    EXPECT_LT(bar.line().size(), 80U);
  }
  EXPECT_THAT(bar.line(), ::testing::EndsWith("1.0 MiB/s, 16:39:40 left"));
  bar.show(0);  // the hub ignored the range
  EXPECT_THAT(bar.line(), ::testing::EndsWith("0% of 97.7 GiB"));
}

}  // namespace
}  // namespace reprise::cli
