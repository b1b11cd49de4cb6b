#include "scheduler/idle_prefill.h"

#include <spdlog/spdlog.h>

#include "engine/model/model.h"

namespace reprise::scheduler {
namespace {

// How long the server must have been idle before a prefill starts. A program sends its next request
// sooner than this, and would only interrupt the prefill. A person takes longer.
constexpr double kDelaySeconds = 0.5;
constexpr std::size_t kMostTasks = 32;
constexpr int kMostTries = 4;

}  // namespace

Position IdlePrefill::Task::shares(TokenView tokens, Scope scope) const {
  return scope_with_scales(request.scope, request.scales) == scope
             ? common_prefix(request.prompt, tokens)
             : 0;
}

IdlePrefill::IdlePrefill(const engine::Engine& engine, RequestQueue& queue, Admission& admission,
                         StoreLoader& loader, const Clock& clock, storage::TieredStore* store,
                         std::span<const Scope> scopes)
    : engine_(engine), queue_(queue), admission_(admission), loader_(loader), clock_(clock) {
  if (store == nullptr) return;
  for (const Scope scope : scopes) {
    const auto room = static_cast<Position>((engine.context() - 1) / scopes.size());
    const Scope tenant = scopes.size() > 1 ? scope : Scope();  // as its requests have
    outdated_.emplace_back(Owner{scope, tenant},
                           store->old_engines().find_conversations(scope, room));
  }
}

void IdlePrefill::expect(Request request, Position conversation_tokens) {
  if (request.prompt.empty() || length(request.prompt) >= engine_.context()) return;
  queue_.end_idle();
  looking_up_.reset();
  const Scope scope = scope_with_scales(request.scope, request.scales);
  std::erase_if(todo_, [&](const Task& old) {
    return old.shares(request.prompt, scope) >= old.conversation_tokens;
  });
  todo_.push_front({std::move(request), std::max(conversation_tokens, 1), /*is_predicted=*/true});
  if (todo_.size() > kMostTasks) todo_.pop_back();
}

void IdlePrefill::note_arrival(const RequestState& request) {
  // An interruption does not count as a try for an outdated conversation. It may be long enough to
  // be interrupted many times, and each time it continues where it was.
  if (queue_.idle_prefill() != nullptr && !todo_.front().is_predicted) todo_.front().tries = 0;
  looking_up_.reset();
  quiet_ = Stopwatch(clock_);
  std::erase_if(todo_, [&](const Task& task) {
    return task.shares(request.prompt(), request.scope()) >= task.conversation_tokens;
  });
}

void IdlePrefill::forget(TokenView tokens, Scope scope, Position keep) {
  queue_.end_idle();
  looking_up_.reset();
  std::erase_if(todo_, [&](const Task& task) { return task.shares(tokens, scope) > keep; });
}

void IdlePrefill::clear() {
  queue_.end_idle();
  looking_up_.reset();
  outdated_.clear();
  todo_.clear();
}

Pause IdlePrefill::step() {
  take_outdated();
  if (const RunningRequest* running = queue_.idle_prefill()) {
    if (running->request->phase() != Phase::kHolding) return std::nullopt;
    queue_.end_idle();
    todo_.pop_front();
  }
  if (!queue_.running().empty() || !queue_.waiting().empty()) quiet_ = Stopwatch(clock_);
  if (todo_.empty()) return std::nullopt;
  if (const double wait = kDelaySeconds - quiet_.seconds(); wait > 0) return wait;
  start();
  return looking_up_ ? std::nullopt : Pause(0);
}

// Turns the results of the finished searches for outdated conversations into tasks.
void IdlePrefill::take_outdated() {
  for (; !outdated_.empty() && is_ready(outdated_.front().second); outdated_.pop_front()) {
    auto& [owner, paths] = outdated_.front();
    const auto [scope, tenant] = owner;
    const auto is_token = [&](Token token) { return engine_.model().vocabulary().contains(token); };
    for (Tokens& path : paths.get()) {
      if (todo_.size() == kMostTasks || !std::ranges::all_of(path, is_token)) continue;
      spdlog::info(
          "another version of llama.cpp saved a conversation of {} tokens; it is prefilled "
          "again in idle time",
          path.size());
      const Position conversation_tokens = (length(path) / 2) + 1;
      todo_.push_back(
          {{.prompt = std::move(path), .scope = scope, .tenant = tenant}, conversation_tokens});
    }
  }
}

// Looks the front task up on the disk, and admits it once the answer is there. That may take
// several calls.
void IdlePrefill::start() {
  Task& task = todo_.front();
  if (!looking_up_) {
    looking_up_ =
        RequestState::holding(task.request, engine_.model().vocabulary(), engine_.context());
    looking_up_->is_idle = true;
    looking_up_->is_predicted = task.is_predicted;
    loader_.look_up_after_writes(*looking_up_);
  }
  loader_.take_answers(*looking_up_);
  if (looking_up_->lookup.disk_answer.valid()) return;
  std::unique_ptr<RequestState> request = std::move(looking_up_);
  if (++task.tries > kMostTries || !admission_.admit_idle(std::move(request))) todo_.pop_front();
}

}  // namespace reprise::scheduler
