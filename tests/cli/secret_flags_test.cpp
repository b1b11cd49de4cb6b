// The places that print a server's flags must leave out the values that the table marks as secret.
#include <gmock/gmock.h>

#include "cli/bench/bench_options.h"
#include "cli/launch/summary.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

TEST(SecretFlags, AreLeftOutOfTheResumeCommand) {
  const Agent agent{.name = "pi", .resume = "--continue"};
  const std::vector<std::string> flags =
      split("--cache-url s3://hush -c 9 --cache_url=s3://hush -hft hush --api-key=hush", ' ');
  EXPECT_THAT(resume_command(agent, flags),
              ::testing::EndsWith(" launch pi --cache-url URL -c 9 --cache_url=URL -hft KEY "
                                  "--api-key=KEY -- --continue"));
}

TEST(SecretFlags, AreLeftOutOfTheBenchmarksReport) {
  EXPECT_THAT(bench::shown_flags(split("--cache-url=s3://hush -c 9 -hft hush --api-key hush", ' ')),
              ::testing::EndsWith("--cache-url ... -c 9 -hft ... --api-key ..."));
}

}  // namespace
}  // namespace reprise::cli
