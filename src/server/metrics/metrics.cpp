// /metrics, in Prometheus's text format.
#include <algorithm>
#include <format>
#include <map>
#include <string>
#include <string_view>

#include "scheduler/engine_client.h"
#include "server/metrics/tiers.h"
#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

class Exposition {
 public:
  // Opens a metric. A name that ends in _total is a counter.
  Exposition& metric(std::string_view name, std::string_view help, std::string_view type = "") {
    name_ = name;
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    text_ += std::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    return *this;
  }

  // `suffix` follows the name: labels, or a part of a histogram.
  void sample(auto value, std::string_view suffix = "") {
    text_ += std::format("{}{} {}\n", name_, suffix, value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

void add_llama_names(Exposition& out, const Statistics& served, const scheduler::Status& status) {
  const Totals& all = served.all;
  const scheduler::Counts& counts = status.counts;
  out.metric("llamacpp:prompt_tokens_total", "Prompt tokens read.").sample(all.read);
  out.metric("llamacpp:prompt_tokens_cached_total", "Prompt tokens reused.").sample(all.reused);
  out.metric("llamacpp:spec_decode_num_drafts_total", "Drafts verified.").sample(counts.drafts);
  out.metric("llamacpp:spec_decode_num_draft_tokens_total", "Tokens drafted.").sample(all.drafted);
  out.metric("llamacpp:spec_decode_num_accepted_tokens_total", "Drafted tokens that were right.")
      .sample(all.accepted);
  out.metric("llamacpp:prompt_seconds_total", "Time spent on prompts.").sample(all.prompt_seconds);
  out.metric("llamacpp:tokens_predicted_total", "Reply tokens written.").sample(all.generated);
  out.metric("llamacpp:tokens_predicted_seconds_total", "Time spent on replies.")
      .sample(all.reply_seconds);
  out.metric("llamacpp:n_decode_total", "Batches decoded.")
      .sample(counts.decodes + served.embedded);
  out.metric("llamacpp:n_tokens_max", "The longest prompt and reply.", "counter")
      .sample(served.longest);
  out.metric("llamacpp:prompt_tokens_seconds", "Prompt tokens read a second, since the start.")
      .sample(rate(all.read, all.prompt_seconds));
  out.metric("llamacpp:predicted_tokens_seconds", "Reply tokens a second, since the start.")
      .sample(rate(all.generated - served.waits, all.reply_seconds));
  out.metric("llamacpp:requests_processing", "Requests that are running.").sample(status.running);
  out.metric("llamacpp:requests_deferred", "Requests in the queue.").sample(status.waiting);
  out.metric("llamacpp:n_busy_slots_per_decode", "Sequences in the average batch.")
      .sample(rate(counts.decoded_sequences, counts.decodes));
}

void add_causes(Exposition& out, const Statistics& served) {
  const auto add = [&](const char* name, const char* help, std::int64_t Totals::* member) {
    out.metric(name, help);
    for (std::size_t i = 0; i < kCauseNames.size(); ++i) {
      out.sample(served.by_cause[i].*member, std::format("{{cause=\"{}\"}}", kCauseNames[i]));
    }
  };
  add("reprise_requests_total", "Requests that have ended.", &Totals::requests);
  add("reprise_tokens_reused_total", "Prompt tokens taken from the cache.", &Totals::reused);
  add("reprise_tokens_reread_total", "Prompt tokens read though seen before.", &Totals::reread);
  out.metric("reprise_seconds_saved_total", "Reading time that the cache saved.")
      .sample(served.all.seconds_saved);
}

void add_tiers(Exposition& out, const scheduler::Status& status, Position context) {
  using scheduler::TierUse;
  const auto add = [&](const char* name, const char* help, std::size_t TierUse::* member) {
    out.metric(name, help);
    for (const auto& [home, use] : tiers_of(status, context)) {
      out.sample(use.*member, std::format("{{home=\"{}\"}}", home));
    }
  };
  add("reprise_cache_bytes", "State that a home holds.", &TierUse::bytes);
  add("reprise_cache_budget_bytes", "State that a home may hold.", &TierUse::budget);
  add("reprise_cache_written_bytes_total", "State written to a home.", &TierUse::bytes_written);
  add("reprise_cache_faults_total", "Faults that became misses.", &TierUse::faults);
  out.metric("reprise_cache_write_budget_left", "The share of the day's disk writes that is left.")
      .sample(status.share_of_writes_left);
  out.metric("reprise_cache_dropped_total", "Blocks dropped unwritten, as the disk was behind.")
      .sample(status.counts.blocks_dropped);
  out.metric("reprise_cache_copied_bytes_total", "KV copied out of the engine.")
      .sample(status.counts.span_bytes_copied);
  out.metric("reprise_tokens_read_ahead_total", "Tokens read in idle time.")
      .sample(status.counts.tokens_read_ahead);
}

void add_active(Exposition& out, const ActiveRequests& active, const scheduler::Status& status) {
  std::int64_t tokens = 0;
  std::int64_t done = 0;
  double seconds_left = 0;
  std::map<Stage, double> speeds;
  scheduler::Usage replies;
  for (const Activity& activity : active.all()) {
    const Pace pace = pace_of(activity, status);
    speeds[pace.stage] += pace.tokens_per_second.value_or(0);
    replies.generated += activity.usage.generated;
    replies.accepted += activity.usage.accepted;
    if (pace.stage != Stage::kPrompt) continue;
    tokens += activity.prompt_tokens;
    done += pace.done;
    seconds_left = std::max(seconds_left, pace.seconds_left.value_or(0));
  }
  out.metric("reprise_active_prompt_tokens", "Tokens of the prompts being read.").sample(tokens);
  out.metric("reprise_active_prompt_tokens_done", "Those reused or read so far.").sample(done);
  out.metric("reprise_active_seconds_left", "Until the last of them is read.").sample(seconds_left);
  out.metric("reprise_active_tokens_per_second", "The speed of the running requests.");
  out.sample(speeds[Stage::kPrompt], R"({stage="prompt"})");
  out.sample(speeds[Stage::kReply], R"({stage="reply"})");
  out.metric("reprise_active_draft_gain", "Tokens a step of the running replies.")
      .sample(std::max(1.0, rate(replies.generated, replies.generated - replies.accepted)));
}

void add_waits(Exposition& out, const Statistics& served) {
  out.metric("reprise_first_token_seconds", "From arrival to the first token.", "histogram");
  for (std::size_t i = 0; i < Statistics::kWaitBounds.size(); ++i) {
    out.sample(served.waits_within[i],
               std::format("_bucket{{le=\"{}\"}}", Statistics::kWaitBounds[i]));
  }
  out.sample(served.waits, "_bucket{le=\"+Inf\"}");
  out.sample(served.wait_seconds, "_sum");
  out.sample(served.waits, "_count");
}

}  // namespace

Document metrics(const RequestContext& call) {
  const Statistics served = call.records.request_log.statistics();
  const scheduler::Status status =
      call.service.writes_text() ? call.service.scheduler().status() : scheduler::Status();
  Exposition out;
  add_llama_names(out, served, status);
  add_causes(out, served);
  add_tiers(out, status, call.service.context);
  add_active(out, call.records.active, status);
  add_waits(out, served);
  return {.type = kMetricsType, .bytes = out.text()};
}

}  // namespace reprise::server
