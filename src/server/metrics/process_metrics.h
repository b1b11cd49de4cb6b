// What /metrics shows of a model's process, apart from its requests' reports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace reprise::server {

struct Records;
struct Service;

struct TierReading {
  std::size_t bytes = 0;
  std::size_t budget = 0;
  std::size_t bytes_written = 0;
  std::size_t faults = 0;
};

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
  std::map<std::string, TierReading> tiers;  // those that are on
  double share_of_writes_left = 1;

  std::int64_t batches = 0;
  std::int64_t batched_sequences = 0;
  std::int64_t idle_prefill_tokens = 0;
  std::int64_t drafts = 0;
  std::size_t span_bytes_copied = 0;
  std::int64_t blocks_dropped = 0;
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
