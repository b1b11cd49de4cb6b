#include "server/metrics/request_log.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace reprise::server {
namespace {

RequestReport report_from(std::string client, std::int64_t prefilled = 0) {
  return {.client = std::move(client),
          .totals = {.requests = 1, .prefilled = prefilled},
          .cache = R"({"fork": {"token": 7, "was": "old", "now": "new"}})"};
}

TEST(RequestLog, KeepsTheLatestRequestsOfTheLatestScopes) {
  RequestLog request_log;
  for (std::size_t i = 0; i <= RequestLog::kMostRecent; ++i) request_log.add({}, report_from(""));
  EXPECT_EQ(request_log.history({}).recent.size(), RequestLog::kMostRecent);
  EXPECT_EQ(request_log.history({}).recent.front().id, RequestLog::kMostRecent + 1);
  for (std::size_t i = 1; i <= RequestLog::kMostScopes; ++i)
    request_log.add({0, i}, report_from(""));
  EXPECT_EQ(request_log.history({}).totals.requests, 0);
  EXPECT_EQ(request_log.history({0, 1}).totals.requests, 1);
  EXPECT_EQ(request_log.statistics().all.requests,
            RequestLog::kMostRecent + 1 + RequestLog::kMostScopes);
}

TEST(RequestLog, KeepsTheTotalsOfTheLatestClients) {
  RequestLog request_log;
  request_log.add({}, report_from("early", 5));
  request_log.add({}, report_from("idle", 3));
  request_log.add({}, report_from("early", 6));
  for (std::size_t i = 1; i < RequestLog::kMostClients; ++i)
    request_log.add({}, report_from(std::to_string(i)));
  EXPECT_EQ(request_log.history({}, "early").totals.prefilled, 11);
  EXPECT_EQ(request_log.history({}, "idle").totals.requests, 0);
  EXPECT_EQ(request_log.history({0, 1}, "early").totals.requests, 0);
  EXPECT_EQ(request_log.history({}).totals.prefilled, 14);
}

TEST(RequestLog, ForgetsTheExcerptsOfOneScope) {
  RequestLog request_log;
  for (const Scope scope : {Scope{0, 1}, Scope{0, 2}}) request_log.add(scope, report_from(""));
  request_log.forget_text(Scope{0, 1});
  const auto fork = [&](Scope scope, bool is_owner) {
    return to_json(request_log.history(scope), is_owner)["requests"][0]["cache"]["fork"];
  };
  EXPECT_EQ(fork({0, 1}, true), (Json{{"token", 7}}));
  EXPECT_EQ(fork({0, 2}, true)["was"], "old");
  EXPECT_EQ(fork({0, 2}, false), (Json{{"token", 7}}));
}

}  // namespace
}  // namespace reprise::server
