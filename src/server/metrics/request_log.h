#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <string>

#include "base/key.h"
#include "server/explain/explanation.h"

namespace reprise::server {

// A request that has left the queue and ended, in whatever way.
struct Report {
  std::int64_t id = 0;  // counts the requests of its scope
  std::int64_t time = 0;
  std::string request_id;
  std::string route;
  std::string ending;
  Position prompt_tokens = 0;
  int generated = 0;
  int drafted = 0;
  int accepted = 0;
  double first_token_seconds = 0;  // from its arrival; 0 if it had none
  double prompt_seconds = 0;
  double reply_seconds = 0;
  Explanation cache;
};

struct Totals {
  std::int64_t requests = 0;
  std::int64_t reused = 0;
  std::int64_t read = 0;
  std::int64_t reread = 0;
  std::int64_t generated = 0;
  std::int64_t drafted = 0;
  std::int64_t accepted = 0;
  double seconds_saved = 0;
  double prompt_seconds = 0;
  double reply_seconds = 0;

  void add(const Report& report);
};

// One scope's requests.
struct History {
  Scope scope;
  Totals totals;
  std::deque<Report> recent;  // the latest first
};

// The requests of all scopes.
struct Statistics {
  static constexpr std::array kWaitBounds{0.01, 0.025, 0.05, 0.1,  0.25, 0.5,   1.0,
                                          2.5,  5.0,   10.0, 30.0, 60.0, 120.0, 300.0};

  Totals all;
  std::array<Totals, kCauseNames.size()> by_cause;
  std::int64_t embedded = 0;  // inputs
  Position longest = 0;       // prompt and reply together
  // Waits for a first token: how many were within each bound, and all of them.
  std::array<std::int64_t, kWaitBounds.size()> waits_within{};
  std::int64_t waits = 0;
  double wait_seconds = 0;
};

// Counts requests since the start. Any thread may call it.
class RequestLog {
 public:
  static constexpr std::size_t kMostRecent = 50;    // in each scope
  static constexpr std::size_t kMostScopes = 1024;  // the one that has been idle longest goes

  // Gives `report` its id and time.
  void add(Scope scope, Report report);
  void add_embedded(Position tokens, double seconds);

  // Drops the excerpts of one scope's prompts, or of all.
  void forget_text(std::optional<Scope> scope);
  History history(Scope scope) const;
  Statistics statistics() const;

 private:
  mutable std::mutex mutex_;
  std::list<History> histories_;  // the latest first
  Statistics statistics_;
};

}  // namespace reprise::server
