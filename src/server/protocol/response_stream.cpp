#include "server/protocol/response_stream.h"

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

// How long a client that has hung up may go unnoticed.
constexpr std::chrono::milliseconds kPatience{10};
// The same in the queue, where hundreds of threads that woke so often would take the engine's
// cores.
constexpr std::chrono::milliseconds kQueuePatience{500};

constexpr std::chrono::milliseconds kLongestLogSilence{10'000};

Quota& queue_quota() {
  static Quota quota(ResponseStream::kMostOpen,
                     std::format("{} requests in its queue", ResponseStream::kMostOpen));
  return quota;
}

}  // namespace

void ResponseStream::require_room(const RequestContext& call) {
  const Quota::Share place(queue_quota(), call.key, 1);
}

ResponseStream::ResponseStream(const RequestContext& call, scheduler::Request request,
                               std::optional<Outline> chat, std::unique_ptr<Writer> writer)
    : place_(queue_quota(), call.key, 1),
      call_(call),
      streams_(call.body()["stream"].flag_or(false)),
      shows_progress_(call.body()["return_progress"].flag_or(false)),
      prompt_size_(length(request.prompt)),
      writer_(std::move(writer)),
      explainer_(call, request, std::move(chat)),
      reply_(call.service.scheduler.submit(std::move(request))) {}

ResponseStream::~ResponseStream() {
  try {
    close();
  } catch (const std::exception& error) {
    spdlog::warn("{}: {}", call_.path, error.what());
  }
}

void ResponseStream::stream(const Client& client) {
  Clock::time_point last_sent = Clock::now();
  for (Output output; receive(client, output); output = {}) {
    if (finished_) {
      client.send(writer_->last_events(*finished_));
      return;
    }
    std::string events;
    if (!output.choices.empty() || output.progress) events = writer_->events(output);
    // Agents hang up on a silent stream, and an SSE comment does not keep them.
    if (events.empty() && Clock::now() - last_sent >= call_.service.heartbeat)
      events = writer_->events(output);
    if (events.empty()) continue;
    if (!client.send(events)) return;
    last_sent = Clock::now();
  }
}

std::optional<std::string> ResponseStream::collect(const Client& client) {
  for (Output output; receive(client, output);) {
    if (finished_) return to_text(writer_->document(output, *finished_));
  }
  return std::nullopt;
}

bool ResponseStream::receive(const Client& client, Output& output) {
  if (const Clock::time_point now = Clock::now(); now >= next_check_) {
    if (client.hung_up()) return false;
    next_check_ = now + kPatience;
  }
  std::optional<scheduler::Event> event =
      reply_->next(has_started_ ? kPatience : std::min(kQueuePatience, call_.service.heartbeat));
  if (event) take(std::move(*event), output);
  output.usage = usage_;
  return true;
}

void ResponseStream::take(scheduler::Event event, Output& output) {
  if (auto* generated = std::get_if<scheduler::Generated>(&event)) {
    if (usage_.generated++ == 0) {
      first_token_ = Clock::now();
      first_token_seconds_ = call_.age.seconds();
    }
    usage_.read = prompt_size_ - usage_.reused;
    usage_.reply_seconds = std::chrono::duration<double>(Clock::now() - first_token_).count();
    output.text += generated->text;
    output.choices.push_back(std::move(generated->choice));
  } else if (const auto* progress = std::get_if<scheduler::Progress>(&event)) {
    usage_.reused = progress->reused;
    usage_.read = progress->done - progress->reused;
    usage_.prompt_seconds = progress->seconds;
    if (progress->source) usage_.source = *progress->source;
    has_started_ = true;
    log_progress(*progress);
    if (shows_progress_) output.progress = *progress;
  } else {
    auto& finished = std::get<scheduler::Finished>(event);
    usage_ = finished.usage;
    finished_ = {std::move(finished), explainer_.explain(usage_)};
    record(finished_->cache);  // before the client hears of the end
  }
}

void ResponseStream::log_progress(const scheduler::Progress& progress) {
  const std::chrono::duration<double> silence(progress.seconds - logged_seconds_);
  if (silence < std::min(call_.service.heartbeat, kLongestLogSilence) || usage_.read == 0) return;
  logged_seconds_ = progress.seconds;
  const double speed = rate(usage_.read, progress.seconds);
  spdlog::info("{}: at {} of {} prompt tokens ({} cached), {:.0f}/s, about {:.0f} s to go",
               call_.path, progress.done, prompt_size_, progress.reused, speed,
               rate(prompt_size_ - progress.done, speed));
}

void ResponseStream::record(const Explanation& cache) {
  call_.records.request_log.add(call_.scope, {.route = call_.path,
                                              .prompt_tokens = prompt_size_,
                                              .generated = usage_.generated,
                                              .first_token_seconds = first_token_seconds_,
                                              .prompt_seconds = usage_.prompt_seconds,
                                              .reply_seconds = usage_.reply_seconds,
                                              .cache = cache});
}

void ResponseStream::close() {
  reply_.reset();
  if (!has_started_ && !finished_) {
    spdlog::info("{}: prompt {}, cut short in the queue", call_.path, prompt_size_);
    return;
  }
  const Explanation cache = finished_ ? finished_->cache : explainer_.explain(usage_);
  if (!finished_) record(cache);
  spdlog::info("{}: prompt {} ({} cached, {} read at {:.0f}/s), reply {} at {:.1f}/s, {}; {}",
               call_.path, prompt_size_, usage_.reused, usage_.read,
               rate(usage_.read, usage_.prompt_seconds), usage_.generated,
               rate(usage_.generated, usage_.reply_seconds),
               finished_ ? finish_reason(finished_->ending) : "cut short", for_log(cache));
  if (finished_) writer_->delivered();
}

}  // namespace reprise::server
