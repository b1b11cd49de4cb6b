#include "server/metrics/accounts.h"

#include <gtest/gtest.h>

#include "server/metrics/log_line.h"
#include "server/router/model_records.h"

namespace reprise::server {
namespace {

using scheduler::RequestPhase;

TEST(TimeAccount, SumsAllWaitsAndNamesTheLongest) {
  scheduler::PhaseTimes timeline;
  timeline[RequestPhase::kSlot] = 2;
  timeline[RequestPhase::kRoom] = 4;
  timeline[RequestPhase::kPrefill] = 16;
  timeline[RequestPhase::kEnded] = 32;
  const TimeAccount account = account_for({1, "swap"}, 0.25, timeline);
  EXPECT_EQ(account.seconds.waiting, 7.25);
  EXPECT_EQ(account.seconds.sum(), 23.25);
  EXPECT_EQ(account.waited_for, "room");
  EXPECT_EQ(account_for({8, "swap"}, 0.25, timeline).waited_for, "swap");
}

TEST(TimeAccount, NamesAUsualWaitOnlyIfItIsLong) {
  EXPECT_EQ(account_for({}, 0.25, {}).waited_for, "");
  EXPECT_EQ(account_for({0.125, "wake"}, 0.25, {}).waited_for, "wake");
  EXPECT_EQ(account_for({0.125, "wake"}, 3, {}).waited_for, "rendering");
}

TEST(Timeline, GivesTheTimeSinceArrivalToTheFirstReasonToWait) {
  scheduler::Timeline timeline;
  timeline.hold(RequestPhase::kSlot);
  timeline.enter(RequestPhase::kRestoring);
  EXPECT_EQ(timeline.times()[RequestPhase::kBatch], 0);
  EXPECT_EQ(timeline.times().phase, RequestPhase::kRestoring);
}

TEST(LogLine, HasTheTokensTheTimeAndTheCause) {
  const scheduler::Usage usage{.reused = 12560,
                               .prefilled = 63,
                               .generated = 123,
                               .reply_seconds = 5.92,
                               .source = {.fetched = 12000}};
  Explanation cache{
      .tier = Tier::kDisk, .cause = Cause::kAppended, .continues = true, .seconds_saved = 107.1};
  const TimeAccount time{{1.2, 0.2, 1.9, 5.92}, "swap"};
  EXPECT_EQ(accounts_for_log(12623, usage, cache, time),
            "12,623 prompt tokens: 12,560 cached (12,000 from the disk), 63 prefilled at 33 tok/s; "
            "123 generated at 20.6 tok/s; waited 1.2 s for a swap, restore 0.2 s, prefill 1.9 s, "
            "decode 5.9 s; saved 107.1 s against no cache; continues the last turn");
  cache.continues = false;
  EXPECT_NE(accounts_for_log(12623, usage, cache, time)
                .find("(12,000 from the disk, 560 from another conversation)"),
            std::string::npos);
}

TEST(ModelRecords, CountOnOverProcessesAndIgnoreLateMetrics) {
  ModelRecords records;
  const ProcessMetrics early{.taken_at = kSteadyClock.now() - 1, .counts = {.batches = 1}};
  records.update({.taken_at = kSteadyClock.now(),
                  .load = {.running = 1},
                  .tiers = {{"ram", {.bytes = 9}}, {"disk", {.bytes = 8, .bytes_written = 7}}},
                  .counts = {.batches = 5}});
  records.update(early);
  records.end_process();
  records.update(early);
  ProcessMetrics ended = records.process_metrics();
  EXPECT_EQ(ended.counts.batches, 5);
  EXPECT_EQ(ended.load.running, 0);
  EXPECT_EQ(ended.tiers["ram"].bytes, 0);
  EXPECT_EQ(ended.tiers["disk"].bytes, 8);
  for (const int batches : {1, 2})
    records.update({.taken_at = kSteadyClock.now(), .counts = {.batches = batches}});
  EXPECT_EQ(records.process_metrics().counts.batches, 7);
  EXPECT_EQ(records.process_metrics().tiers.at("disk").bytes_written, 7);
}

}  // namespace
}  // namespace reprise::server
