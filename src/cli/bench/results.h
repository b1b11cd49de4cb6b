// What a run has measured, and its sums.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/bench/reply_timer.h"

namespace reprise::cli::bench {

// One request, on each server that got it. Only the first gets the one after a restart.
using Round = std::vector<RequestTiming>;

struct Workload {
  std::string name;  // in JSON
  std::string title;
  std::vector<Round> rounds;
};

struct BenchResults {
  std::vector<std::optional<double>> probe_tokens;  // of one chat, by each server's count
  int context = 0;                                  // that the run kept within
  int reply_tokens = 0;
  std::vector<Workload> workloads;
  std::optional<double> restart_seconds;  // to stop and to load again
  double seconds = 0;
};

// One server's figures over some rounds.
struct ServerTotals {
  std::optional<double> prompt_tokens = 0;
  std::optional<double> prefilled = 0;
  double generated = 0;
  double drafts_kept = 0;
  double first_token_seconds = 0;  // the mean
  std::optional<double> decode_speed;
  // A reply counts only as far as the shortest of its round, so stopping early gains nothing.
  double seconds = 0;
};

// Empty unless that server had them all.
std::optional<ServerTotals> sum_up(const std::vector<Round>& rounds, std::size_t server);

}  // namespace reprise::cli::bench
