#include "scheduler/request_queue.h"

#include <algorithm>
#include <utility>

namespace reprise::scheduler {

RequestQueue::RequestQueue(const engine::Engine& engine, CacheController& controller,
                           CostModel& costs, Counts& counts, storage::TieredStore* store,
                           Options options)
    : engine_(engine),
      controller_(controller),
      costs_(costs),
      store_(store),
      options_(std::move(options)),
      allocator_(engine, controller, costs, counts, options_.active_bytes),
      slots_(engine.sequences()) {}

void RequestQueue::add(std::unique_ptr<RequestState> request) {
  end_idle();
  apply_lookup(*request);
  ask_disk_again(*request);
  request->arrival = costs_.clock.now();
  for (RunningRequest& running : running_) cut_where_they_part(running, *request);
  waiting_.push_back(std::move(request));
  may_admit_ = true;
}

void RequestQueue::drop_cancelled() {
  const auto is_cancelled = [](const auto& request) { return request->output()->is_cancelled(); };
  may_admit_ |= std::erase_if(waiting_, is_cancelled) > 0;
  for (auto next = running_.begin(); next != running_.end();) {
    RunningRequest& running = *next++;
    if (is_cancelled(running.request)) retire(running);
  }
}

bool RequestQueue::start_idle(std::unique_ptr<RequestState> request) {
  apply_lookup(*request);
  const SequenceDemand asked = demand(request.get());
  const cache::Plan plan = allocator_.plan(asked);
  // It has no files to read images from.
  if (next_image(asked.tokens, plan.resume) < length(asked.tokens)) return false;
  if (!allocator_.can_spare_for(asked, plan)) return false;
  allocate(std::move(request), plan, {});
  return true;
}

const RunningRequest* RequestQueue::idle_prefill() const {
  return !running_.empty() && running_.front().request->is_idle ? &running_.front() : nullptr;
}

void RequestQueue::end_idle() {
  if (idle_prefill() != nullptr) retire(running_.front());
}

Usage RequestQueue::explain(RequestState& request) {
  apply_lookup(request);
  const cache::Plan plan = allocator_.plan(demand(&request));
  Usage usage{.reused = plan.resume,
              .prefilled = length(request.prompt()) - plan.resume,
              .source = source_of(request, plan)};
  usage.source.seconds_saved = plan.resume * costs_.reported_token();
  return usage;
}

SequenceDemand RequestQueue::demand(const RequestState* request) const {
  SequenceDemand asked;
  if (request != nullptr) {
    asked = {.tokens = request->tokens(),
             .owner = request->owner(),
             .farthest = request->may_reuse() ? request->lookup.farthest : Tier::kNone,
             .reply_room = request->reply_room(),
             .is_imported = !request->imported.empty(),
             .only_holds = request->only_holds()};
  }
  for (const RunningRequest& running : running_) asked.promised += pending(running);
  return asked;
}

// Preempted requests are restored into an empty pool. One that is still being restored cannot be.
bool RequestQueue::defragment(const SequenceDemand& demand, const cache::Plan& plan, int steps) {
  if (!allocator_.tidy(demand, plan, steps) || is_fetching()) return false;
  preempt_all();
  allocator_.offload(allocator_.idle(), allocator_.plan(demand));
  return true;
}

// The time already lost to neighbours is the best guess of the time still to lose.
void RequestQueue::replies_advanced() {
  constexpr int kTidyEvery = 32;
  if (++steady_steps_ % kTidyEvery == 0 && !running_.empty())
    defragment(demand(nullptr), {}, steady_steps_);
}

bool RequestQueue::free_cells() {
  if (allocator_.evict_idle()) return true;
  if (running_.size() < 2) return false;
  preempt(running_.back());
  waiting_.front()->timeline().hold(RequestPhase::kRoom);
  // The others go first. If it was a window's pool that ran out, the cells would seem to be there.
  may_admit_ = false;
  return true;
}

Position RequestQueue::pending(const RunningRequest& running) const {
  return length(running.request->tokens()) - engine_.length(running.sequence);
}

std::unique_ptr<RequestState> RequestQueue::retire(RunningRequest& running) {
  const Position held = engine_.length(running.sequence);
  std::unique_ptr<RequestState> request = release(running);
  if (request->has_started() && !request->only_holds()) {
    PastRequest past_request = request->past_request(held);
    const TokenView tokens = request->tokens().first(past_request.end());
    controller_.tree().record(tokens, request->owner(), std::move(past_request));
  }
  return request;
}

void RequestQueue::preempt(RunningRequest& running) {
  std::unique_ptr<RequestState> request = release(running);
  request->timeline().enter(RequestPhase::kBatch);
  if (!request->is_idle) waiting_.push_front(std::move(request));
}

void RequestQueue::preempt_all() {
  while (!running_.empty()) preempt(running_.back());
}

std::unique_ptr<RequestState> RequestQueue::release(RunningRequest& running) {
  const SequenceId sequence = running.sequence;
  const bool is_restored = !running.fetch && !engine_.is_restoring(sequence);
  // The request that cut an idle prefill short is waiting, and most likely goes on from there.
  const bool is_cut_short = running.request->is_idle && pending(running) > 1;
  const Position unsaved_tokens = engine_.length(sequence) - running.last_checkpoint;
  std::unique_ptr<RequestState> request = std::move(running.request);
  end_fetch(running);
  running_.remove_if([&](const RunningRequest& one) { return &one == &running; });
  allocator_.release(sequence);
  may_admit_ = true;
  steady_steps_ = 0;
  if (!is_restored) {
    controller_.vacate(sequence, {});
    return request;
  }
  const Position held = engine_.length(sequence);
  if (held > 0 && request->has_started() && request->slot()) {
    Slot slot = request->as_slot(held, options_.keeps_images);
    const cache::Path& path = controller_.tree().radix().held_by(sequence);
    if (!request->only_holds() && !path.empty() && path.back().node->use.first_prompt_end > 0)
      slot.first_prompt_end = path.back().node->use.first_prompt_end;
    slots_.assign(*request->slot(), request->caller(), std::move(slot));
  }
  // An end that gets no checkpoint now gets one when it leaves the engine.
  constexpr cache::CheckpointReason kReason = cache::CheckpointReason::kReplyEnd;
  if (!is_cut_short &&
      (unsaved_tokens == 0 || controller_.checkpoint_pays(sequence, kReason, unsaved_tokens)))
    controller_.checkpoint(sequence, kReason);
  return request;
}

void RequestQueue::fail_all(const Error& error) {
  for (const RunningRequest& running : running_) running.request->output()->fail(error);
  for (const auto& request : std::exchange(waiting_, {})) request->output()->fail(error);
  while (!running_.empty()) retire(running_.front());
}

}  // namespace reprise::scheduler
