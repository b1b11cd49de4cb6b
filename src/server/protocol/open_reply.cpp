#include "server/protocol/open_reply.h"

#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "server/metrics/log_line.h"
#include "server/protocol/reply_json.h"

namespace reprise::server {
namespace {

// A long prefill logs its progress about this often.
constexpr std::chrono::milliseconds kLongestLogSilence{10'000};

// Limits the open requests, whether they wait or run.
Quota& queue_quota() {
  static Quota quota(OpenReply::kMostOpen,
                     std::format("{} requests in its queue", OpenReply::kMostOpen));
  return quota;
}

// A reply has no outcome if its client hung up or an error ended it.
const char* ending_in_words(const std::optional<ReplyOutcome>& outcome) {
  if (!outcome) return "was cut short";
  if (outcome->ending == scheduler::FinishReason::kContextFull) return "filled the context";
  return reached_limit(outcome->ending) ? "reached its limit" : "finished";
}

}  // namespace

// Taking a share throws if the quota is full. This one is given back at once, so it only checks.
void OpenReply::require_room(const RequestContext& call) {
  const Quota::Share place(queue_quota(), call.key, 1);
}

OpenReply::OpenReply(const RequestContext& call, Submission submission)
    : queue_share_(queue_quota(), call.key, 1),
      call_(call),
      id_(submission.request.id),
      shows_progress_(call.body()["return_progress"].flag_or(false)),
      prompt_size_(length(submission.request.prompt)),
      writer_(std::move(submission.writer)),
      check_(std::exchange(submission.request.sampling.constraint.check, {})),
      explainer_(call, submission.request, std::move(submission.chat)),
      registration_(std::in_place, call.records.active,
                    Activity{.request_id = id_,
                             .route = call.path,
                             .client = call.client,
                             .scope = call.scope,
                             .age = call.age,
                             .seconds_in_router = call.in_router.seconds,
                             .prompt_tokens = prompt_size_}),
      reply_(call.service.scheduler().submit(std::move(submission.request))) {
  const auto scheduled = reply_->timeline().seconds;
  rendering_seconds_ = call.age.seconds() - std::reduce(scheduled.begin(), scheduled.end());
}

void OpenReply::close() {
  try {
    stop_and_report();
  } catch (const std::exception& error) {
    spdlog::warn("request {}: {}", id_, error.what());
  }
  writer_->close();
}

bool OpenReply::receive(Output& output, std::chrono::milliseconds timeout) {
  std::optional<scheduler::Event> event = reply_ ? reply_->next(timeout) : std::nullopt;
  const bool has_event = event.has_value();
  if (event) apply_event(std::move(*event), output);
  if (has_event && registration_) registration_->update(slot_.value_or(0), usage_);
  if (!has_event && registration_ && reply_)
    registration_->set_waiting_for(wait_name(reply_->timeline().phase));
  output.usage = usage_;
  return has_event;
}

void OpenReply::apply_event(scheduler::Event event, Output& output) {
  if (auto* generated = std::get_if<scheduler::Generated>(&event)) {
    if (usage_.generated++ == 0) {
      since_first_token_ = Stopwatch();
      first_token_seconds_ = call_.in_router.seconds + call_.age.seconds();
    }
    usage_.prefilled = prompt_size_ - usage_.reused;
    usage_.reply_seconds = since_first_token_.seconds();
    usage_.accepted += generated->was_drafted ? 1 : 0;
    output.text += generated->text;
    if (check_) text_ += generated->text;
    output.choices.push_back(std::move(generated->choice));
  } else if (const auto* progress = std::get_if<scheduler::Progress>(&event)) {
    usage_.reused = progress->reused;
    usage_.prefilled = progress->done - progress->reused;
    usage_.prompt_seconds = progress->seconds;
    if (progress->source) usage_.source = *progress->source;
    slot_ = slot_.value_or(progress->slot);
    log_progress(*progress);
    if (shows_progress_) output.progress = *progress;
  } else {
    auto& finished = std::get<scheduler::Finished>(event);
    usage_ = finished.usage;
    // This throws if the reply breaks a rule of its schema that the grammar could not enforce.
    if (check_) check_(text_, finished.ending == scheduler::FinishReason::kEndToken);
    outcome_ = {std::move(finished), explainer_.explain(usage_), time_so_far()};
    // Record it before the client learns of the end, so that the client's next query shows it.
    record(outcome_->cache, outcome_->time);
  }
}

void OpenReply::log_progress(const scheduler::Progress& progress) {
  const std::chrono::duration<double> silence(progress.seconds - logged_seconds_);
  if (silence < std::min(call_.service.heartbeat, kLongestLogSilence) || usage_.prefilled == 0)
    return;
  logged_seconds_ = progress.seconds;
  spdlog::info("request {} to {} is at {}", id_, call_.path,
               progress_for_log(prompt_size_, usage_));
}

TimeAccount OpenReply::time_so_far() const {
  return account_for(call_.in_router, rendering_seconds_, reply_.value().timeline());
}

void OpenReply::record(Explanation cache, const TimeAccount& time) {
  // The explanation quotes the earlier prompt's text at the fork. That is always stored, and
  // whether it is shown depends on who later asks for the history.
  cache.hides_earlier_text = false;
  const ReuseOrigins origins = origins_of(cache, usage_);
  // A reply that was stopped lacks the final count of drafted tokens, which is at least `accepted`.
  const Totals totals{.requests = 1,
                      .reused = cache.reused,
                      .reused_from_disk = origins.from_disk,
                      .reused_from_other = origins.from_other,
                      .prefilled = cache.prefilled,
                      .prefilled_again = cache.prefilled_again,
                      .generated = usage_.generated,
                      .drafted = std::max(usage_.drafted, usage_.accepted),
                      .accepted = usage_.accepted,
                      .seconds_saved = cache.seconds_saved,
                      .prompt_seconds = usage_.prompt_seconds,
                      .reply_seconds = usage_.reply_seconds,
                      .seconds = time.seconds};
  call_.records.add(call_.scope, {.request_id = id_,
                                  .model = call_.service.model.name,
                                  .client = call_.client,
                                  .route = call_.path,
                                  .ending = outcome_ ? finish_reason(outcome_->ending) : "stopped",
                                  .prompt_tokens = prompt_size_,
                                  .first_token_seconds = first_token_seconds_,
                                  .cause = cache.cause,
                                  .totals = totals,
                                  .cache = to_text(cache_object(cache, usage_, time))});
  registration_.reset();
}

void OpenReply::stop_and_report() {
  const TimeAccount time = outcome_ ? outcome_->time : time_so_far();
  reply_.reset();
  if (!slot_ && !outcome_) {
    spdlog::info("request {} to {} was cut short in the queue: {}", id_, call_.path,
                 wait_for_log(time));
    return;
  }
  const Explanation cache = outcome_ ? outcome_->cache : explainer_.explain(usage_);
  if (!outcome_) record(cache, time);
  spdlog::info("request {} to {} {} after {:.1f} s: {}", id_, call_.path, ending_in_words(outcome_),
               time.seconds.sum(), accounts_for_log(prompt_size_, usage_, cache, time));
  if (outcome_) writer_->delivered();
}

}  // namespace reprise::server
