// What /metrics shows of a model's process, apart from its requests' reports.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "scheduler/status.h"

namespace reprise::server {

struct Records;
struct Service;

// What the open requests are doing.
struct ActiveLoad {
  int running = 0;
  int waiting = 0;
  std::int64_t prompt_tokens = 0;  // of those in prefill
  std::int64_t prompt_tokens_done = 0;
  double seconds_left = 0;
  double prefill_speed = 0;
  double decode_speed = 0;
  double draft_gain = 1;
};

struct ProcessMetrics {
  double taken_at = 0;  // by the steady clock, which all processes of a machine share
  ActiveLoad load;
  std::map<std::string, scheduler::TierUse> tiers;  // those that are on
  double share_of_writes_left = 1;

  scheduler::Counts counts;
  std::int64_t embedded_inputs = 0;
  std::int64_t embedded_tokens = 0;
  double embedding_seconds = 0;

  // Adds the counters of the same model's earlier processes.
  void add_counters_of(const ProcessMetrics& earlier);
  // The process has ended, so nothing runs, and its memory holds nothing.
  void end_process();
};

// Any thread may call it, and it waits for no batch.
ProcessMetrics collect_process_metrics(const Service& service, const Records& records);

}  // namespace reprise::server
