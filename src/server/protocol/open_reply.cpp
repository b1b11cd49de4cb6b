#include "server/protocol/open_reply.h"

#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "server/protocol/reply_json.h"

namespace reprise::server {
namespace {

constexpr std::chrono::milliseconds kLongestLogSilence{10'000};

Quota& queue_quota() {
  static Quota quota(OpenReply::kMostOpen,
                     std::format("{} requests in its queue", OpenReply::kMostOpen));
  return quota;
}

const char* ending_in_words(const std::optional<Outcome>& outcome) {
  if (!outcome) return "was cut short";
  if (outcome->ending == scheduler::Ending::kContextFull) return "filled the context";
  return is_cut_short(outcome->ending) ? "reached its limit" : "finished";
}

}  // namespace

void OpenReply::require_room(const RequestContext& call) {
  const Quota::Share place(queue_quota(), call.key, 1);
}

OpenReply::OpenReply(const RequestContext& call, Submission submission)
    : place_(queue_quota(), call.key, 1),
      call_(call),
      id_(submission.request.id),
      shows_progress_(call.body()["return_progress"].flag_or(false)),
      prompt_size_(length(submission.request.prompt)),
      writer_(std::move(submission.writer)),
      check_(std::exchange(submission.request.sampling.constraint.check, {})),
      explainer_(call, submission.request, std::move(submission.chat)),
      entry_(std::in_place, call.records.active,
             Activity{id_, call.path, call.scope, call.age, prompt_size_}),
      reply_(call.service.scheduler().submit(std::move(submission.request))) {}

OpenReply::~OpenReply() {
  try {
    close();
  } catch (const std::exception& error) {
    spdlog::warn("request {}: {}", id_, error.what());
  }
}

bool OpenReply::receive(Output& output, std::chrono::milliseconds patience) {
  std::optional<scheduler::Event> event = reply_ ? reply_->next(patience) : std::nullopt;
  const bool has_event = event.has_value();
  if (event) take(std::move(*event), output);
  if (has_event && entry_) entry_->update(slot_.value_or(0), usage_);
  output.usage = usage_;
  return has_event;
}

void OpenReply::take(scheduler::Event event, Output& output) {
  if (auto* generated = std::get_if<scheduler::Generated>(&event)) {
    if (usage_.generated++ == 0) {
      since_first_token_ = {};
      first_token_seconds_ = call_.age.seconds();
    }
    usage_.read = prompt_size_ - usage_.reused;
    usage_.reply_seconds = since_first_token_.seconds();
    usage_.accepted += generated->was_drafted ? 1 : 0;
    output.text += generated->text;
    if (check_) text_ += generated->text;
    output.choices.push_back(std::move(generated->choice));
  } else if (const auto* progress = std::get_if<scheduler::Progress>(&event)) {
    usage_.reused = progress->reused;
    usage_.read = progress->done - progress->reused;
    usage_.prompt_seconds = progress->seconds;
    if (progress->source) usage_.source = *progress->source;
    slot_ = slot_.value_or(progress->slot);
    log_progress(*progress);
    if (shows_progress_) output.progress = *progress;
  } else {
    auto& finished = std::get<scheduler::Finished>(event);
    usage_ = finished.usage;
    if (check_) check_(text_, finished.ending == scheduler::Ending::kEndToken);
    outcome_ = {std::move(finished), explainer_.explain(usage_)};
    record(outcome_->cache);  // before the client hears of the end
  }
}

void OpenReply::log_progress(const scheduler::Progress& progress) {
  const std::chrono::duration<double> silence(progress.seconds - logged_seconds_);
  if (silence < std::min(call_.service.heartbeat, kLongestLogSilence) || usage_.read == 0) return;
  logged_seconds_ = progress.seconds;
  const double speed = rate(usage_.read, progress.seconds);
  spdlog::info(
      "request {} to {} is at {} of {} prompt tokens, {} from the cache; at {:.0f} a second, about "
      "{:.0f} s are left",
      id_, call_.path, progress.done, prompt_size_, progress.reused, speed,
      rate(prompt_size_ - progress.done, speed));
}

void OpenReply::record(const Explanation& cache) {
  call_.records.request_log.add(call_.scope,
                                {.request_id = id_,
                                 .route = call_.path,
                                 .ending = outcome_ ? finish_reason(outcome_->ending) : "stopped",
                                 .prompt_tokens = prompt_size_,
                                 .generated = usage_.generated,
                                 .drafted = std::max(usage_.drafted, usage_.accepted),
                                 .accepted = usage_.accepted,
                                 .first_token_seconds = first_token_seconds_,
                                 .prompt_seconds = usage_.prompt_seconds,
                                 .reply_seconds = usage_.reply_seconds,
                                 .cache = cache});
  entry_.reset();
}

void OpenReply::close() {
  reply_.reset();
  if (!slot_ && !outcome_) {
    spdlog::info("request {} to {} was cut short in the queue", id_, call_.path);
    return;
  }
  const Explanation cache = outcome_ ? outcome_->cache : explainer_.explain(usage_);
  if (!outcome_) record(cache);
  spdlog::info(
      "request {} to {} {}. Of {} prompt tokens it reused {} and read {} ({:.0f} a second), and it "
      "wrote {} ({:.1f} a second). {}",
      id_, call_.path, ending_in_words(outcome_), prompt_size_, usage_.reused, usage_.read,
      rate(usage_.read, usage_.prompt_seconds), usage_.generated, reply_speed(usage_),
      for_log(cache));
  if (outcome_) writer_->delivered();
}

}  // namespace reprise::server
