#include "api/relay.h"

#include <nlohmann/json.hpp>

#include <atomic>
#include <format>
#include <utility>

#include "api/reply_json.h"
#include "base/error.h"
#include "schedule/scheduler.h"

namespace reprise::api {
namespace {

// How long a client that has hung up may go unnoticed.
constexpr std::chrono::milliseconds kPatience{10};

std::atomic<int> open_relays = 0;

}  // namespace

Relay::Place::Place() {
  if (++open_relays <= kMostOpen) return;
  --open_relays;
  throw Error(Error::Kind::kUnavailable, std::format("{} requests are already open", kMostOpen));
}

Relay::Place::~Place() {
  --open_relays;
}

Relay::Relay(const Service& service, const Field& body, schedule::Request request,
             std::unique_ptr<Writer> writer)
    : streams_(body["stream"].flag_or(false)),
      shows_progress_(body["return_progress"].flag_or(false)),
      heartbeat_(service.heartbeat),
      prompt_size_(length(request.prompt)),
      writer_(std::move(writer)),
      reply_(service.scheduler.submit(std::move(request))) {}

void Relay::stream(const Client& client) {
  Clock::time_point last_sent = Clock::now();
  for (Output output; receive(client, output); output = {}) {
    if (finished_) {
      client.send(writer_->last_events(*finished_));
      return;
    }
    std::string events;
    if (!output.choices.empty() || output.progress) events = writer_->events(output);
    // Agents hang up on a silent stream, and an SSE comment does not keep them.
    if (events.empty() && Clock::now() - last_sent >= heartbeat_) events = writer_->events(output);
    if (events.empty()) continue;
    if (!client.send(events)) return;
    last_sent = Clock::now();
  }
}

std::optional<std::string> Relay::collect(const Client& client) {
  for (Output output; receive(client, output);) {
    if (finished_) return to_text(writer_->document(output, *finished_));
  }
  return std::nullopt;
}

bool Relay::receive(const Client& client, Output& output) {
  if (const Clock::time_point now = Clock::now(); now >= next_check_) {
    if (client.hung_up()) return false;
    next_check_ = now + kPatience;
  }
  std::optional<schedule::Event> event = reply_.next(kPatience);
  if (event) take(std::move(*event), output);
  output.usage = usage_;
  return true;
}

void Relay::take(schedule::Event event, Output& output) {
  if (auto* generated = std::get_if<schedule::Generated>(&event)) {
    if (usage_.generated++ == 0) first_token_ = Clock::now();
    usage_.read = prompt_size_ - usage_.reused;
    usage_.reply_seconds = std::chrono::duration<double>(Clock::now() - first_token_).count();
    output.text += generated->text;
    output.choices.push_back(std::move(generated->choice));
  } else if (const auto* progress = std::get_if<schedule::Progress>(&event)) {
    usage_.reused = progress->reused;
    usage_.read = progress->done - progress->reused;
    usage_.prompt_seconds = progress->seconds;
    if (shows_progress_) output.progress = *progress;
  } else {
    finished_ = std::get<schedule::Finished>(std::move(event));
    usage_ = finished_->usage;
  }
}

std::string Relay::summary() const {
  if (!finished_) {
    return std::format("prompt {} ({} cached, {} read), reply {}, cut short", prompt_size_,
                       usage_.reused, usage_.read, usage_.generated);
  }
  const schedule::Usage& usage = finished_->usage;
  return std::format("prompt {} ({} cached, {} read at {:.0f}/s), reply {} at {:.1f}/s, {}",
                     prompt_size_, usage.reused, usage.read, rate(usage.read, usage.prompt_seconds),
                     usage.generated, rate(usage.generated, usage.reply_seconds),
                     finish_reason(finished_->ending));
}

}  // namespace reprise::api
