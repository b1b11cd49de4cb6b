#include "scheduler/request_queue.h"

#include <algorithm>
#include <utility>

namespace reprise::scheduler {

RequestQueue::RequestQueue(const engine::Engine& engine, CacheController& controller,
                           SequenceAllocator& allocator, StoreLoader& loader, bool keeps_images)
    : engine_(engine),
      controller_(controller),
      allocator_(allocator),
      loader_(loader),
      keeps_images_(keeps_images),
      slots_(engine.sequences()) {}

const RunningRequest* RequestQueue::idle_prefill() const {
  return !running_.empty() && running_.front().request->is_idle ? &running_.front() : nullptr;
}

Position RequestQueue::pending(const RunningRequest& running) const {
  return length(running.request->tokens()) - engine_.length(running.sequence);
}

void RequestQueue::add_waiting(std::unique_ptr<RequestState> request) {
  waiting_.push_back(std::move(request));
  note_change();
}

std::unique_ptr<RequestState> RequestQueue::take_waiting(const RequestState& request) {
  const auto entry =
      std::ranges::find_if(waiting_, [&](const auto& one) { return one.get() == &request; });
  std::unique_ptr<RequestState> taken = std::move(*entry);
  waiting_.erase(entry);
  return taken;
}

RunningRequest& RequestQueue::add_running(std::unique_ptr<RequestState> request,
                                          SequenceId sequence, const Stopwatch& since) {
  steady_steps_ = 0;
  return running_.emplace_back(std::move(request), sequence, since, admissions_++);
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

void RequestQueue::preempt(RunningRequest& running, Phase next) {
  std::unique_ptr<RequestState> request = release(running);
  request->enter(next);
  if (!request->is_idle) waiting_.push_front(std::move(request));
}

// The youngest goes first, so the requests end up in the waiting list in their old order.
void RequestQueue::preempt_all() {
  while (!running_.empty()) preempt(running_.back());
}

void RequestQueue::end_idle() {
  if (idle_prefill() != nullptr) retire(running_.front());
}

void RequestQueue::drop_cancelled() {
  const auto is_cancelled = [](const auto& request) { return request->output()->is_cancelled(); };
  if (std::erase_if(waiting_, is_cancelled) > 0) note_change();
  for (auto next = running_.begin(); next != running_.end();) {
    RunningRequest& running = *next++;
    if (is_cancelled(running.request)) retire(running);
  }
}

void RequestQueue::fail_all(const Error& error) {
  for (const RunningRequest& running : running_) running.request->output()->fail(error);
  for (const auto& request : std::exchange(waiting_, {})) request->output()->fail(error);
  while (!running_.empty()) retire(running_.front());
}

bool RequestQueue::free_cells() {
  if (allocator_.evict_idle()) return true;
  if (running_.size() < 2) return false;
  preempt(running_.back());
  waiting_.front()->wait_for(WaitReason::kCells);
  // The request must not be admitted again until something else changes. If it was the pool of a
  // sliding window that ran out, admission would see enough free cells and repeat the failure.
  has_changed_ = false;
  return true;
}

// Takes the request out of its sequence, which becomes idle. `running` is destroyed.
std::unique_ptr<RequestState> RequestQueue::release(RunningRequest& running) {
  const SequenceId sequence = running.sequence;
  const Phase phase = running.request->phase();
  const Position unsaved = engine_.length(sequence) - running.last_checkpoint;
  std::unique_ptr<RequestState> request = std::move(running.request);
  loader_.end_fetch(running);
  running_.remove_if([&](const RunningRequest& one) { return &one == &running; });
  allocator_.release(sequence);
  note_change();
  steady_steps_ = 0;
  if (phase == Phase::kRestoring) {  // half a restore cannot be continued by another request
    controller_.vacate(sequence, {});
    return request;
  }
  assign_slot(*request, sequence);

  // An interrupted idle prefill saves no checkpoint. The request that interrupted it is waiting,
  // and most likely continues the sequence in place.
  if (request->is_idle && phase == Phase::kPrefill) return request;
  // An end that gets no checkpoint here gets one when the sequence leaves the engine.
  constexpr cache::CheckpointReason kReason = cache::CheckpointReason::kReplyEnd;
  if (unsaved == 0 || controller_.checkpoint_pays(sequence, kReason, unsaved))
    controller_.checkpoint(sequence, kReason);
  return request;
}

// Makes the request's slot name the tokens that its sequence holds.
void RequestQueue::assign_slot(const RequestState& request, SequenceId sequence) {
  const Position held = engine_.length(sequence);
  if (held == 0 || !request.slot()) return;
  Slot slot = request.as_slot(held, keeps_images_);
  const cache::Path& path = controller_.tree().radix().held_by(sequence);
  if (!request.only_holds() && !path.empty() && path.back().node->use.first_prompt_end > 0)
    slot.first_prompt_end = path.back().node->use.first_prompt_end;
  slots_.assign(*request.slot(), request.caller(), std::move(slot));
}

}  // namespace reprise::scheduler
