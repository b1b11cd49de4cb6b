#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <string_view>

#include "base/key.h"
#include "server/metrics/accounts.h"

namespace reprise::server {

// Token counts and times, of one request or summed over many.
struct Totals {
  std::int64_t requests = 0;
  std::int64_t reused = 0;
  std::int64_t reused_from_disk = 0;
  std::int64_t reused_from_other = 0;
  std::int64_t prefilled = 0;
  std::int64_t prefilled_again = 0;
  std::int64_t generated = 0;
  std::int64_t drafted = 0;
  std::int64_t accepted = 0;
  double seconds_saved = 0;
  // This and `reply_seconds` are measured as in llama-server's `timings`.
  double prompt_seconds = 0;
  double reply_seconds = 0;
  PhaseSeconds seconds;

  void add(const Totals& more);
};

// The record of a request that left the queue and has ended, whether it finished or was cut short.
struct RequestReport {
  std::int64_t id = 0;  // numbers the requests of one scope, from 1
  // When it ended, in Unix seconds.
  std::int64_t time = 0;
  // When it ended, by the steady clock. This orders the reports of several models' logs.
  double logged_at = 0;
  std::string request_id;
  std::string model;
  std::string client;  // the label from X-Reprise-Client, or empty
  std::string route;
  std::string ending;
  Position prompt_tokens = 0;
  double first_token_seconds = 0;  // from its arrival; 0 if it generated none
  Cause cause = Cause::kNew;
  Totals totals;
  // The reply's `cache` object, as text, which takes far less memory than a Json.
  std::string cache;

  // Removes the excerpts of prompts from `cache`.
  void drop_excerpts();
};

// The totals and the latest reports of one cache scope, or of one labelled client in that scope.
struct History {
  Totals totals;
  std::deque<RequestReport> recent;  // the latest first, and at most RequestLog::kMostRecent

  // Merges in the same caller's history with another model.
  void add(const History& more);
};

// Returns the members `totals` and `requests` of /cache/state. Excerpts of prompts are included
// only if `is_owner`.
Json to_json(const History& history, bool is_owner);

// Totals over all scopes, for /metrics.
struct Statistics {
  // The upper bounds, in seconds, of the histogram of the time to the first token.
  static constexpr std::array kFirstTokenBounds{0.01, 0.025, 0.05, 0.1,  0.25, 0.5,   1.0,
                                                2.5,  5.0,   10.0, 30.0, 60.0, 120.0, 300.0};

  Totals all;
  std::array<Totals, kCauseNames.size()> by_cause;
  Position longest = 0;  // the most tokens in one prompt and its reply
  // That histogram: the cumulative count for each bound, the total count, and the sum.
  std::array<std::int64_t, kFirstTokenBounds.size()> first_tokens_within{};
  std::int64_t first_tokens = 0;
  double first_token_seconds = 0;
};

// The reports of one model's ended requests, with totals since the start. It is bounded, and lives
// only in RAM. A server's Records own it, or under a router the ModelRecords. Any thread may call
// it.
class RequestLog {
 public:
  static constexpr std::size_t kMostRecent = 50;  // in each scope
  // Beyond these limits, the scope or client that has been idle longest is forgotten.
  static constexpr std::size_t kMostScopes = 1024;
  static constexpr std::size_t kMostClients = 128;  // in each scope

  // Stores `report`, and fills in its `id`, `time` and `logged_at`.
  void add(Scope scope, RequestReport report);

  // Drops the excerpts of prompts from the reports of one scope, or of all scopes.
  void forget_text(std::optional<Scope> scope);
  // A non-empty `client` selects only the requests that had that label.
  History history(Scope scope, std::string_view client = {}) const;
  Statistics statistics() const;

 private:
  struct ClientTotals {
    std::string key;
    Totals totals;
  };
  struct ScopeHistory {
    Scope key;
    History history;
    std::list<ClientTotals> clients;  // the latest first
  };

  mutable std::mutex mutex_;
  std::list<ScopeHistory> scopes_;  // the latest first
  Statistics statistics_;
};

}  // namespace reprise::server
