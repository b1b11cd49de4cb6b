#include "server/metrics/request_log.h"

#include <gtest/gtest.h>

namespace reprise::server {
namespace {

TEST(RequestLog, KeepsTheLatestRequestsOfTheLatestScopes) {
  RequestLog request_log;
  for (std::size_t i = 0; i <= RequestLog::kMostRecent; ++i) request_log.add({}, {});
  EXPECT_EQ(request_log.history({}).recent.size(), RequestLog::kMostRecent);
  EXPECT_EQ(request_log.history({}).recent.front().id, RequestLog::kMostRecent + 1);
  for (std::size_t i = 1; i <= RequestLog::kMostScopes; ++i) request_log.add({0, i}, {});
  EXPECT_EQ(request_log.history({}).totals.requests, 0);
  EXPECT_EQ(request_log.history({0, 1}).totals.requests, 1);
  EXPECT_EQ(request_log.statistics().all.requests,
            RequestLog::kMostRecent + 1 + RequestLog::kMostScopes);
}

}  // namespace
}  // namespace reprise::server
