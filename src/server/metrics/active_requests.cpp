#include "server/metrics/active_requests.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include "server/protocol/reply_json.h"

namespace reprise::server {

RequestProgress estimate_progress(const Activity& activity, const scheduler::Status& status) {
  const scheduler::Usage& usage = activity.usage;
  if (!activity.slot) return {};
  if (usage.generated > 0) {
    const double speed = reply_speed(usage);
    return {.stage = Stage::kReply,
            .done = activity.prompt_tokens,
            .tokens_per_second = speed > 0 ? std::optional(speed) : std::nullopt,
            .draft_gain = rate(usage.generated, usage.generated - usage.accepted)};
  }
  const Position done = usage.reused + usage.prefilled;
  const double speed = usage.prefilled > 0 ? rate(usage.prefilled, usage.prompt_seconds)
                                           : rate(1, status.token_seconds);
  if (speed == 0) return {.stage = Stage::kPrompt, .done = done};
  // Extrapolate to the end of the running batch at most, and never to the prompt's last token.
  const Position batch = std::clamp(activity.prompt_tokens - done - 1, 0, status.batch);
  const double within = std::min<double>(batch, activity.since_event.seconds() * speed);
  return {.stage = Stage::kPrompt,
          .done = done + static_cast<Position>(within),
          .tokens_per_second = speed,
          .seconds_left = (activity.prompt_tokens - done - within) / speed};
}

Json to_json(const Activity& activity, const scheduler::Status& status) {
  constexpr std::array kStages{"queued", "prompt", "reply"};
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  const RequestProgress progress = estimate_progress(activity, status);
  return {{"request_id", activity.request_id},
          {"route", activity.route},
          {"client", text_or_null(activity.client)},
          {"waiting_for", text_or_null(activity.waiting_for)},
          {"stage", kStages.at(static_cast<std::size_t>(progress.stage))},
          {"prompt_tokens", activity.prompt_tokens},
          {"reused", activity.usage.reused},
          {"done", progress.done},
          {"generated", activity.usage.generated},
          {"seconds", activity.seconds_in_router + activity.age.seconds()},
          {"tokens_per_second", or_null(progress.tokens_per_second)},
          {"seconds_left", or_null(progress.seconds_left)},
          {"draft_gain", progress.draft_gain}};
}

ActiveRequests::Registration::Registration(ActiveRequests& owner, Activity activity)
    : owner_(owner) {
  const std::scoped_lock lock(owner_.mutex_);
  place_ = owner_.activities_.insert(owner_.activities_.end(), std::move(activity));
}

ActiveRequests::Registration::~Registration() {
  const std::scoped_lock lock(owner_.mutex_);
  owner_.activities_.erase(place_);
}

void ActiveRequests::Registration::set_waiting_for(std::string reason) {
  const std::scoped_lock lock(owner_.mutex_);
  place_->waiting_for = std::move(reason);
}

void ActiveRequests::Registration::update(int slot, const scheduler::Usage& usage) {
  const std::scoped_lock lock(owner_.mutex_);
  place_->waiting_for.clear();
  place_->slot = slot;
  place_->usage = usage;
  place_->since_event = {};
}

std::vector<Activity> ActiveRequests::all() const {
  const std::scoped_lock lock(mutex_);
  return {activities_.begin(), activities_.end()};
}

}  // namespace reprise::server
