#include "scheduler/request_queue.h"

#include <algorithm>
#include <utility>

#include "base/image.h"
#include "scheduler/cache/source.h"

namespace reprise::scheduler {

RequestQueue::RequestQueue(const engine::Engine& engine, CacheController& controller,
                           CostModel& costs, storage::Disk* disk, std::size_t weight_bytes)
    : engine_(engine),
      controller_(controller),
      costs_(costs),
      disk_(disk),
      allocator_(engine, controller, costs, weight_bytes),
      slots_(engine.sequences()) {}

void RequestQueue::add(std::unique_ptr<RequestState> request) {
  end_errand();
  for (Running& running : running_) cut_where_they_part(running, *request);
  waiting_.push_back(std::move(request));
  may_admit_ = true;
}

void RequestQueue::drop_cancelled() {
  const auto is_cancelled = [](const auto& request) { return request->output()->is_cancelled(); };
  may_admit_ |= std::erase_if(waiting_, is_cancelled) > 0;
  for (auto next = running_.begin(); next != running_.end();) {
    Running& running = *next++;
    if (is_cancelled(running.request)) retire(running);
  }
}

bool RequestQueue::start_errand(std::unique_ptr<RequestState> request, cache::Mark mark) {
  const Demand asked = demand(request.get());
  // It has no files to read images from.
  if (next_image(asked.tokens, allocator_.plan(asked).resume) < length(asked.tokens)) return false;
  if (!allocator_.can_spare_for(asked)) return false;
  seat(std::move(request), {}, mark);
  return true;
}

const Running* RequestQueue::errand() const {
  return !running_.empty() && running_.front().errand ? &running_.front() : nullptr;
}

void RequestQueue::end_errand() {
  if (errand() != nullptr) retire(running_.front());
}

Usage RequestQueue::explain(const RequestState& request) const {
  const cache::Plan plan = allocator_.plan(demand(&request));
  return {.reused = plan.resume,
          .read = length(request.prompt()) - plan.resume,
          .source = source_of(request, plan, controller_.tree(), costs_)};
}

Demand RequestQueue::demand(const RequestState* request) const {
  Demand asked;
  if (request != nullptr) {
    asked = {request->tokens(),     request->scope(), request->may_reuse(),
             request->reply_room(), &request->chain,  !request->imported.empty(),
             request->only_holds()};
  }
  for (const Running& running : running_) asked.promised += unread(running);
  return asked;
}

// Parked requests are restored into an empty pool. One that is still being restored cannot be
// preempted.
bool RequestQueue::repack(const Demand& demand, int steps) {
  if (!allocator_.tidy(demand, steps) || is_fetching()) return false;
  while (!running_.empty()) preempt(running_.back());
  allocator_.vacate_all(demand);
  return true;
}

// The time already lost to neighbours is the best guess of the time still to lose.
void RequestQueue::replies_advanced() {
  constexpr int kTidyEvery = 32;
  if (++steady_steps_ % kTidyEvery == 0 && !running_.empty())
    repack(demand(nullptr), steady_steps_);
}

bool RequestQueue::free_cells() {
  if (allocator_.evict_idle()) return true;
  if (running_.size() < 2) return false;
  preempt(running_.back());
  // The others go first. If it was a window's pool that ran out, the cells would seem to be there.
  may_admit_ = false;
  return true;
}

Position RequestQueue::unread(const Running& running) const {
  return length(running.request->tokens()) - engine_.length(running.sequence);
}

std::unique_ptr<RequestState> RequestQueue::retire(Running& running) {
  const SequenceId sequence = running.sequence;
  const bool is_errand = running.errand.has_value();
  const bool is_cut_short = is_errand && unread(running) > 1;
  const cache::Mark mark = running.errand.value_or(cache::Mark::kReplyEnd);
  std::unique_ptr<RequestState> request = std::move(running.request);
  const bool is_restored = running.fetch == nullptr && !engine_.is_restoring(sequence);
  running_.remove_if([&](const Running& one) { return &one == &running; });
  allocator_.stand(sequence);
  may_admit_ = true;
  steady_steps_ = 0;
  if (!is_restored) {
    controller_.vacate(sequence, {});
    return request;
  }
  const TokenView held = request->tokens().first(engine_.length(sequence));
  if (!held.empty() && !is_errand && request->has_started()) {
    slots_.assign(request->slot().value(), request->caller(),
                  {{held.begin(), held.end()}, request->scales()});
  }
  // The request that cut an errand short is waiting, and most likely goes on from there.
  if (!is_cut_short) controller_.checkpoint(sequence, mark);
  if (WriteBack* write_back = controller_.write_back()) write_back->settle(sequence);
  return request;
}

void RequestQueue::preempt(Running& running) {
  const bool is_errand = running.errand.has_value();
  std::unique_ptr<RequestState> request = retire(running);
  if (!is_errand) waiting_.push_front(std::move(request));
}

void RequestQueue::fail_all(const Error& error) {
  while (!running_.empty()) preempt(running_.front());
  for (const auto& request : std::exchange(waiting_, {})) request->output()->fail(error);
}

std::vector<SlotState> RequestQueue::slots(Scope scope) const {
  std::vector<SlotState> states(engine_.sequences());
  for (int slot = 0; SlotState& state : states) {
    state.tokens = length(slots_.at(slot++, scope).tokens);
  }
  for (const Running& running : running_) {
    if (running.errand || running.request->caller() != scope) continue;
    states[running.request->slot().value_or(running.sequence)].is_busy = true;
  }
  return states;
}

void RequestQueue::erase(int slot, Scope scope) {
  const auto& [tokens, scales] = slots_.at(slot, scope);
  if (tokens.empty()) return;
  controller_.erase(tokens, scaled(scope, scales), allocator_.idle());
  slots_.assign(slot, scope, {});
}

}  // namespace reprise::scheduler
