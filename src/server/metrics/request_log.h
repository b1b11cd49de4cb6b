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

// Of one request, or summed over many.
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
  double prompt_seconds = 0;  // this and the next as in llama-server's `timings`
  double reply_seconds = 0;
  PhaseSeconds seconds;

  void add(const Totals& more);
};

// A request that has left the queue and ended, in whatever way.
struct RequestReport {
  std::int64_t id = 0;  // counts the requests of its scope
  std::int64_t time = 0;
  double logged_at = 0;  // by the steady clock, which orders the reports of several logs
  std::string request_id;
  std::string model;
  std::string client;  // its label, or empty
  std::string route;
  std::string ending;
  Position prompt_tokens = 0;
  double first_token_seconds = 0;  // from its arrival; 0 if it had none
  Cause cause = Cause::kNew;
  Totals totals;
  std::string cache;  // its `cache` object as text, which takes far less memory than a Json

  void drop_excerpts();
};

// The requests of one scope, or of one client in it.
struct History {
  Totals totals;
  std::deque<RequestReport> recent;  // the latest first, and at most RequestLog::kMostRecent

  // Takes in the same caller's requests to another model.
  void add(const History& more);
};

// `totals` and `requests`, as in /cache/state. Only an owner is shown the excerpts.
Json to_json(const History& history, bool is_owner);

// The requests of all scopes.
struct Statistics {
  static constexpr std::array kFirstTokenBounds{0.01, 0.025, 0.05, 0.1,  0.25, 0.5,   1.0,
                                                2.5,  5.0,   10.0, 30.0, 60.0, 120.0, 300.0};

  Totals all;
  std::array<Totals, kCauseNames.size()> by_cause;
  Position longest = 0;  // prompt and reply together
  // Waits for a first token: how many were within each bound, and all of them.
  std::array<std::int64_t, kFirstTokenBounds.size()> first_tokens_within{};
  std::int64_t first_tokens = 0;
  double first_token_seconds = 0;
};

// Counts one model's requests since the start. Any thread may call it.
class RequestLog {
 public:
  static constexpr std::size_t kMostRecent = 50;  // in each scope
  // Beyond these, the one that has been idle longest goes.
  static constexpr std::size_t kMostScopes = 1024;
  static constexpr std::size_t kMostClients = 128;  // in each scope

  // Gives `report` its id and times.
  void add(Scope scope, RequestReport report);

  // Drops the excerpts of one scope's prompts, or of all.
  void forget_text(std::optional<Scope> scope);
  // With a `client`, only the requests that had this label.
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
