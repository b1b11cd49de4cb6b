#include "server/metrics/metrics.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <string_view>
#include <vector>

#include "server/protocol/reply_json.h"
#include "server/routes.h"

namespace reprise::server {
namespace {

// Formats name="value". Prometheus accepts any UTF-8 in a value, and has only three escapes.
std::string metric_label(std::string_view name, const std::string& value) {
  std::string text = std::format("{}=\"", name);
  for (const char c : to_valid_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

// Builds the text of /metrics. Samples are added model by model, but Prometheus requires all
// samples of one metric together under one heading, so they are grouped here.
class Exposition {
 public:
  void begin_model(const std::optional<std::string>& label) {
    model_ = label ? metric_label("model", *label) : "";
  }

  // Selects the metric that the next samples belong to. Without a `type`, a name that ends in
  // _total is a counter, and any other a gauge.
  Exposition& metric(std::string_view name, std::string_view help, std::string_view type = "") {
    open_ = std::ranges::find(metrics_, name, &Metric::name) - metrics_.begin();
    if (open_ < metrics_.size()) return *this;
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    metrics_.push_back({name, std::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type)});
    return *this;
  }

  // `suffix` names a series of a histogram, such as "_bucket".
  void sample(auto value, const std::string& label = "", std::string_view suffix = "") {
    std::string labels = model_ + (model_.empty() || label.empty() ? "" : ",") + label;
    if (!labels.empty()) labels = '{' + labels + '}';
    Metric& open = metrics_.at(open_);
    open.text += std::format("{}{}{} {}\n", open.name, suffix, labels, value);
  }

  std::string text() const {
    std::string all;
    for (const Metric& one : metrics_) all += one.text;
    return all;
  }

 private:
  struct Metric {
    std::string_view name;
    std::string text;
  };

  std::vector<Metric> metrics_;
  std::size_t open_ = 0;
  std::string model_;
};

// The metrics that llama-server has too, under its names.
void add_llama_names(Exposition& out, const Statistics& statistics, const ProcessMetrics& now) {
  const Totals& all = statistics.all;
  const std::int64_t prefilled = all.prefilled + now.embedded_tokens;
  const double prompt_seconds = all.prompt_seconds + now.embedding_seconds;
  out.metric("llamacpp:prompt_tokens_total", "Prompt tokens prefilled.").sample(prefilled);
  out.metric("llamacpp:prompt_tokens_cached_total", "Prompt tokens reused.").sample(all.reused);
  out.metric("llamacpp:spec_decode_num_drafts_total", "Drafts verified.").sample(now.counts.drafts);
  out.metric("llamacpp:spec_decode_num_draft_tokens_total", "Tokens drafted.").sample(all.drafted);
  out.metric("llamacpp:spec_decode_num_accepted_tokens_total", "Drafted tokens that were right.")
      .sample(all.accepted);
  out.metric("llamacpp:prompt_seconds_total", "Time spent on prompts.").sample(prompt_seconds);
  out.metric("llamacpp:tokens_predicted_total", "Reply tokens generated.").sample(all.generated);
  out.metric("llamacpp:tokens_predicted_seconds_total", "Time spent on replies.")
      .sample(all.reply_seconds);
  out.metric("llamacpp:n_decode_total", "Batches decoded.")
      .sample(now.counts.batches + now.embedded_inputs);
  out.metric("llamacpp:n_tokens_max", "The longest prompt and reply.", "counter")
      .sample(statistics.longest);
  out.metric("llamacpp:prompt_tokens_seconds", "Tokens prefilled a second, since the start.")
      .sample(rate(prefilled, prompt_seconds));
  out.metric("llamacpp:predicted_tokens_seconds", "Reply tokens a second, since the start.")
      .sample(rate(all.generated - statistics.first_tokens, all.reply_seconds));
  out.metric("llamacpp:requests_processing", "Requests that are running.").sample(now.load.running);
  out.metric("llamacpp:requests_deferred", "Requests in the queue.").sample(now.load.waiting);
  out.metric("llamacpp:n_busy_slots_per_decode", "Sequences in the average batch.")
      .sample(rate(now.counts.batched_sequences, now.counts.batches));
}

void add_reuse(Exposition& out, const Statistics& statistics) {
  const auto add = [&](const char* name, const char* help, std::int64_t Totals::* member) {
    out.metric(name, help);
    for (std::size_t i = 0; i < kCauseNames.size(); ++i)
      out.sample(statistics.by_cause[i].*member, metric_label("cause", kCauseNames[i]));
  };
  add("reprise_requests_total", "Requests that have ended.", &Totals::requests);
  add("reprise_tokens_reused_total", "Prompt tokens taken from the cache.", &Totals::reused);
  add("reprise_tokens_reread_total", "Prompt tokens prefilled though seen before.",
      &Totals::prefilled_again);
  out.metric("reprise_tokens_reused_from_disk_total", "Reused tokens from the disk or the bucket.")
      .sample(statistics.all.reused_from_disk);
  out.metric("reprise_tokens_reused_from_other_total",
             "Reused tokens that another conversation left in memory.")
      .sample(statistics.all.reused_from_other);
  out.metric("reprise_seconds_saved_total",
             "Estimated prefill time saved against no cache at all, not against another server.")
      .sample(statistics.all.seconds_saved);
}

void add_tiers(Exposition& out, const ProcessMetrics& now) {
  using scheduler::TierUse;
  const auto add = [&](const char* name, const char* help, std::size_t TierUse::* member) {
    out.metric(name, help);
    for (const auto& [tier, use] : now.tiers) out.sample(use.*member, metric_label("home", tier));
  };
  add("reprise_cache_bytes", "State that a tier holds.", &TierUse::bytes);
  add("reprise_cache_budget_bytes", "State that a tier may hold.", &TierUse::budget);
  add("reprise_cache_written_bytes_total", "State written to a tier.", &TierUse::bytes_written);
  add("reprise_cache_faults_total", "Faults that became misses.", &TierUse::faults);
  out.metric("reprise_cache_write_budget_left", "The share of the day's disk writes that is left.")
      .sample(now.share_of_writes_left);
  out.metric("reprise_cache_dropped_total", "Blocks dropped unwritten, as the disk was behind.")
      .sample(now.counts.blocks_dropped);
  out.metric("reprise_cache_copied_bytes_total", "KV copied out of the engine.")
      .sample(now.counts.span_bytes_copied);
  out.metric("reprise_tokens_read_ahead_total", "Tokens prefilled in idle time.")
      .sample(now.counts.idle_prefill_tokens);
}

void add_active(Exposition& out, const ActiveLoad& load) {
  out.metric("reprise_active_prompt_tokens", "Tokens of the prompts in prefill.")
      .sample(load.prompt_tokens);
  out.metric("reprise_active_prompt_tokens_done", "Those reused or prefilled so far.")
      .sample(load.prompt_tokens_done);
  out.metric("reprise_active_seconds_left", "Until the last of them is prefilled.")
      .sample(load.seconds_left);
  out.metric("reprise_active_tokens_per_second", "The speed of the running requests.");
  out.sample(load.prefill_speed, metric_label("stage", "prompt"));
  out.sample(load.decode_speed, metric_label("stage", "reply"));
  out.metric("reprise_active_draft_gain", "Tokens a step of the running replies.")
      .sample(load.draft_gain);
}

void add_times(Exposition& out, const Statistics& statistics) {
  out.metric("reprise_request_seconds_total", "The time of the requests that have ended.");
  const Json phases = to_json(statistics.all.seconds);
  for (const auto& [phase, seconds] : phases.items())
    out.sample(seconds.get<double>(), metric_label("phase", phase));

  out.metric("reprise_first_token_seconds", "From arrival to the first token.", "histogram");
  for (std::size_t i = 0; i < Statistics::kFirstTokenBounds.size(); ++i) {
    const std::string bound = std::format("{}", Statistics::kFirstTokenBounds[i]);
    out.sample(statistics.first_tokens_within[i], metric_label("le", bound), "_bucket");
  }
  out.sample(statistics.first_tokens, metric_label("le", "+Inf"), "_bucket");
  out.sample(statistics.first_token_seconds, "", "_sum");
  out.sample(statistics.first_tokens, "", "_count");
}

}  // namespace

std::string metrics_text(std::span<const ModelMetrics> models) {
  Exposition out;
  for (const ModelMetrics& model : models) {
    out.begin_model(model.label);
    out.metric("reprise_model_loaded", "1 while the model is loaded.")
        .sample(model.is_loaded ? 1 : 0);
    if (!model.has_run) continue;
    add_llama_names(out, model.statistics, model.process_metrics);
    add_reuse(out, model.statistics);
    add_tiers(out, model.process_metrics);
    add_active(out, model.process_metrics.load);
    add_times(out, model.statistics);
  }
  return out.text();
}

Document metrics(const RequestContext& call) {
  const ModelMetrics own{.statistics = call.records.request_log.statistics(),
                         .process_metrics = collect_process_metrics(call.service, call.records)};
  return {.type = kMetricsType, .bytes = metrics_text({&own, 1})};
}

}  // namespace reprise::server
