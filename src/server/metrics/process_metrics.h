// The part of /metrics that is sampled from a model's running process. The rest is summed from the
// reports of ended requests, in RequestLog. Under a router, the process sends these figures to the
// router, which carries the counters over to the model's next process.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "scheduler/status.h"

namespace reprise::server {

struct Records;
struct Service;

// What the open requests are doing at this moment. The speeds are in tokens a second, summed over
// the requests.
struct ActiveLoad {
  int running = 0;
  int waiting = 0;
  std::int64_t prompt_tokens = 0;  // of the requests in prefill
  std::int64_t prompt_tokens_done = 0;
  double seconds_left = 0;
  double prefill_speed = 0;
  double decode_speed = 0;
  // Tokens generated per decode step.
  double draft_gain = 1;
};

struct ProcessMetrics {
  double taken_at = 0;  // by the steady clock, which all processes of a machine share
  ActiveLoad load;
  std::map<std::string, scheduler::TierUse> tiers;  // the cache's enabled tiers, by name
  // The fraction of the day's budget for disk writes that is left.
  double share_of_writes_left = 1;

  // Counters since the start.
  scheduler::Counts counts;
  std::int64_t embedded_inputs = 0;
  std::int64_t embedded_tokens = 0;
  double embedding_seconds = 0;

  // Adds the counters of the same model's earlier processes.
  void add_counters_of(const ProcessMetrics& earlier);
  // Records that the process has ended: no request runs, and the engine and RAM hold no state.
  void end_process();
};

// Samples the current figures. Any thread may call it, and it does not wait for a running batch.
ProcessMetrics collect_process_metrics(const Service& service, const Records& records);

}  // namespace reprise::server
