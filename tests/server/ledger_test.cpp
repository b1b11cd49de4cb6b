#include "server/explain/ledger.h"

#include <gtest/gtest.h>

#include "server/metrics/request_log.h"

namespace reprise::server {
namespace {

Served read_whole(const Tokens& prompt, Scope scope = {}) {
  return {.scope = scope, .tokens = prompt, .prompt_size = length(prompt), .held = length(prompt)};
}

TEST(Ledger, KeepsOnePathForAConversationThatGrows) {
  Ledger ledger;
  ledger.add(read_whole({9, 9}));
  Tokens prompt;
  for (Token token = 0; token < 5; ++token) {
    prompt.push_back(token);
    ledger.add(read_whole(prompt));
  }
  EXPECT_EQ(ledger.find({}, Tokens{0, 1, 7}).shared, 2);
  EXPECT_EQ(ledger.find({}, Tokens{9, 9}).paths_since, 2);
  EXPECT_EQ(ledger.find({}, Tokens{9, 9}).tokens_since, 7);
  EXPECT_EQ(ledger.find({0, 1}, prompt).served, nullptr);
}

TEST(Ledger, HasSeenOnlyWhatWasReadBeforeAHangUp) {
  Ledger ledger;
  const Tokens prompt{1, 2, 3, 4};
  ledger.add({.tokens = prompt, .prompt_size = 4, .held = 2});
  EXPECT_EQ(ledger.find({}, prompt).shared, 4);
  EXPECT_EQ(ledger.find({}, prompt).seen, 2);
}

TEST(Ledger, ForgetsTheOldestPastEitherLimit) {
  for (const std::size_t size : {std::size_t{1}, Ledger::kMostBytes / sizeof(Token) / 2}) {
    const Token fit = size == 1 ? Ledger::kMostPaths : 2;
    Ledger ledger;
    for (Token token = 0; token <= fit; ++token) ledger.add(read_whole(Tokens(size, token)));
    EXPECT_EQ(ledger.find({}, Tokens{0}).seen, 0);
    EXPECT_EQ(ledger.find({}, Tokens{1}).seen, 1);
  }
}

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
