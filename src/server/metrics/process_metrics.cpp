#include "server/metrics/process_metrics.h"

#include <algorithm>

#include "scheduler/engine_client.h"
#include "server/metrics/tiers.h"
#include "server/protocol/reply_json.h"
#include "server/request_context.h"

namespace reprise::server {
namespace {

ActiveLoad load_of(const ActiveRequests& active, const scheduler::Status& status) {
  ActiveLoad load{.running = status.running, .waiting = status.waiting};
  scheduler::Usage replies;
  for (const Activity& activity : active.all()) {
    const RequestProgress progress = estimate_progress(activity, status);
    replies.generated += activity.usage.generated;
    replies.accepted += activity.usage.accepted;
    if (progress.stage == Stage::kReply)
      load.decode_speed += progress.tokens_per_second.value_or(0);
    if (progress.stage != Stage::kPrompt) continue;
    load.prefill_speed += progress.tokens_per_second.value_or(0);
    load.prompt_tokens += activity.prompt_tokens;
    load.prompt_tokens_done += progress.done;
    load.seconds_left = std::max(load.seconds_left, progress.seconds_left.value_or(0));
  }
  load.draft_gain = std::max(1.0, rate(replies.generated, replies.generated - replies.accepted));
  return load;
}

}  // namespace

void ProcessMetrics::add_counters_of(const ProcessMetrics& earlier) {
  for (const auto& [name, tier] : earlier.tiers) {
    tiers[name].bytes_written += tier.bytes_written;
    tiers[name].faults += tier.faults;
  }
  counts.batches += earlier.counts.batches;
  counts.batched_sequences += earlier.counts.batched_sequences;
  counts.idle_prefill_tokens += earlier.counts.idle_prefill_tokens;
  counts.drafts += earlier.counts.drafts;
  counts.span_bytes_copied += earlier.counts.span_bytes_copied;
  counts.blocks_dropped += earlier.counts.blocks_dropped;
  embedded_inputs += earlier.embedded_inputs;
  embedded_tokens += earlier.embedded_tokens;
  embedding_seconds += earlier.embedding_seconds;
}

void ProcessMetrics::end_process() {
  taken_at = kSteadyClock.now();
  load = {};
  for (auto& [name, tier] : tiers) {
    if (name == "engine" || name == "ram") tier.bytes = 0;
  }
}

ProcessMetrics collect_process_metrics(const Service& service, const Records& records) {
  const double now = kSteadyClock.now();
  const scheduler::Status status =
      service.generates_text() ? service.scheduler().status() : scheduler::Status();

  ProcessMetrics process_metrics{
      .taken_at = now,
      .load = load_of(records.active, status),
      .share_of_writes_left = status.share_of_writes_left,
      .counts = status.counts,
      .embedded_inputs = records.embedded.inputs,
      .embedded_tokens = records.embedded.tokens,
      .embedding_seconds = static_cast<double>(records.embedded.microseconds) / 1e6};
  for (const auto& [name, use] : tiers_of(status, service.context))
    process_metrics.tiers[name] = use;
  return process_metrics;
}

}  // namespace reprise::server
