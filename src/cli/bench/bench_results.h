// What a run of `reprise bench` has measured, and how each server's figures are added up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/bench/reply_timer.h"

namespace reprise::cli::bench {

// The timings of one request, indexed by server. The request after the restart goes only to the
// first server, so its round has one timing.
using Round = std::vector<RequestTiming>;

struct Workload {
  std::string name;   // its key in the JSON report
  std::string title;  // its heading in the table
  std::vector<Round> rounds;
};

struct BenchResults {
  // The length of one chat, by each server's count.
  std::vector<std::optional<double>> probe_tokens;
  int context = 0;  // the smallest of the servers' contexts
  int reply_tokens = 0;
  std::vector<Workload> workloads;
  std::optional<double> restart_seconds;  // the time to stop and to load again
  double seconds = 0;                     // the whole run, without the warm-up
};

// One server's figures over some rounds. A count is empty if the server left it out of any reply.
struct ServerTotals {
  std::optional<double> prompt_tokens = 0;
  std::optional<double> prefilled = 0;
  double generated = 0;
  double drafts_kept = 0;
  double first_token_seconds = 0;      // the mean
  std::optional<double> decode_speed;  // tokens a second
  // The total time. Each reply counts only up to the length of the shortest reply in its round, so
  // a server gains nothing by stopping early.
  double seconds = 0;
};

// Adds up the figures of the server with this index. Returns nothing if a round lacks that server.
std::optional<ServerTotals> sum_up(const std::vector<Round>& rounds, std::size_t server);

}  // namespace reprise::cli::bench
