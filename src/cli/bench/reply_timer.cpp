#include "cli/bench/reply_timer.h"

#include <algorithm>
#include <array>

namespace reprise::cli::bench {
namespace {

// Only an event with text counts as a token. A stream's first event often has only a role, and is
// sent before the prefill.
bool has_generated_text(const Json& event) {
  constexpr std::array kTexts{"/choices/0/delta/content", "/choices/0/delta/reasoning_content",
                              "/choices/0/delta/reasoning"};  // the last is Ollama's
  return std::ranges::any_of(kTexts, [&](const char* at) { return !text_at(event, at).empty(); });
}

}  // namespace

void ReplyTimer::take(const Json& event) {
  const double now = watch_.seconds();
  if (error_.empty()) error_ = error_in(event);
  for (const char* name : {"usage", "timings"}) {
    if (event.contains(name) && event[name].is_object()) counts_[name] = event[name];
  }
  const bool has_text = has_generated_text(event);
  const bool ends = !text_at(event, "/choices/0/finish_reason").empty();
  if (has_text && text_events_++ == 0) timing_.first_token_seconds = now;
  // The last token may have no text, so the event with the finish_reason also counts as its time.
  if (has_text || (ends && !has_finished_)) last_token_seconds_ = now;
  has_finished_ |= ends;
}

std::string ReplyTimer::failure() const {
  if (!error_.empty() || has_finished_) return error_;
  return text_events_ > 0 ? "the reply broke off" : "the answer is no stream of chat completions";
}

RequestTiming ReplyTimer::finish() const {
  RequestTiming timing = timing_;
  timing.seconds = watch_.seconds();
  if (text_events_ == 0) timing.first_token_seconds = last_token_seconds_;
  if (text_events_ > 1) timing.decode_seconds = last_token_seconds_ - timing.first_token_seconds;
  timing.prompt_tokens = number_at(counts_, "/usage/prompt_tokens");
  timing.generated = number_at(counts_, "/usage/completion_tokens").value_or(text_events_);
  timing.drafts_kept = number_at(counts_, "/timings/draft_n_accepted").value_or(0);
  // llama-server and Reprise report the prefilled tokens. OpenAI's format gives the cached ones.
  timing.prefilled = number_at(counts_, "/timings/prompt_n");
  const auto cached = number_at(counts_, "/usage/prompt_tokens_details/cached_tokens");
  if (!timing.prefilled && timing.prompt_tokens && cached)
    timing.prefilled = std::max(0.0, *timing.prompt_tokens - *cached);
  return timing;
}

}  // namespace reprise::cli::bench
