// The queue's part in taking a request from the queue to a sequence: who goes next, and where it
// stops.
#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/image.h"
#include "scheduler/cache/source.h"
#include "scheduler/request_queue.h"

namespace reprise::scheduler {

// A request whose unread prefix another is reading lets later ones pass, and so for a while does
// one that lacks cells. One that waits for the requests with other scales to end does not.
void RequestQueue::admit() {
  if (!std::exchange(may_admit_, false) && !looks_up_) return;
  looks_up_ = false;
  if (std::ssize(running_) == engine_.sequences()) return;
  const Stopwatch watch;
  order_queue();
  bool repacked = false;
  for (std::size_t i = 0; i < waiting_.size() && std::ssize(running_) < engine_.sequences();) {
    take_lookup(*waiting_[i]);
    const Demand asked = demand(waiting_[i].get());
    const cache::Plan plan = allocator_.plan(asked);
    if (waits_for_disk(*waiting_[i], plan) || waits_for_prefix(*waiting_[i], plan)) {
      ++i;
      continue;
    }
    if (!running_.empty() && running_.front().request->scales() != waiting_[i]->scales()) return;
    if (!allocator_.has_room(asked, plan)) {
      if (!lets_others_pass(*waiting_[i++])) return;
      continue;
    }
    if (!repacked && repack(asked, 0)) {
      repacked = true;
      i = 0;
      continue;
    }
    const auto entry = waiting_.begin() + static_cast<std::ptrdiff_t>(i);
    std::unique_ptr<RequestState> request = std::move(*entry);
    waiting_.erase(entry);
    if (!request->has_started())
      request->source = source_of(*request, plan, controller_.tree(), costs_);
    seat(std::move(request), watch, std::nullopt);
  }
}

// They pass while a request still runs that was in its way at first. After that only those that
// passed can be, and no more join them, so it cannot starve.
bool RequestQueue::lets_others_pass(RequestState& blocked) {
  if (!blocked.blocked_at) blocked.blocked_at = admissions_;
  return std::ranges::any_of(
      running_, [&](const Running& one) { return one.admission < *blocked.blocked_at; });
}

// A request is due when it has waited as long as its own reading will take. So those that find
// their prefix in the cache go before it is evicted, and none is overtaken for longer than that.
void RequestQueue::order_queue() {
  constexpr std::size_t kMostOrdered = 16;  // each costs a look-up
  if (waiting_.size() < 2) return;
  std::vector<std::pair<double, std::unique_ptr<RequestState>>> head;
  while (!waiting_.empty() && head.size() < kMostOrdered) {
    const RequestState& request = *waiting_.front();
    const Position unread = length(request.tokens()) - allocator_.plan(demand(&request)).resume;
    const double due = (unread * costs_.prompt_token.value()) - request.age.seconds();
    head.emplace_back(request.has_started() ? std::numeric_limits<double>::lowest() : due,
                      std::move(waiting_.front()));
    waiting_.pop_front();
  }
  std::ranges::stable_sort(head, {}, [](const auto& entry) { return entry.first; });
  for (auto& [due, request] : std::views::reverse(head)) waiting_.push_front(std::move(request));
}

void RequestQueue::seat(std::unique_ptr<RequestState> request, const Stopwatch& since,
                        std::optional<cache::Mark> errand) {
  const std::size_t faults = controller_.faults();
  const auto [sequence, plan] = allocator_.seat(demand(request.get()));
  request->source.met_damage |= controller_.faults() > faults;
  if (plan.resume == 0 && !request->has_started()) request->source.home = Tier::kNone;

  Running& running = running_.emplace_back(std::move(request), sequence, since, errand);
  const RequestState& seated = *running.request;
  running.last_checkpoint = plan.resume;
  running.admission = admissions_++;
  if (!errand) {
    const cache::Marks marks = controller_.tree().mark(seated.prompt(), seated.boundaries(),
                                                       plan.known, plan.forks, seated.scope());
    running.marks = cache::mark_images(marks, seated.prompt(), seated.images.files());
  }
  if (engine_.shape().has_checkpoints()) {
    running.cuts = cache::choose_cuts(running.marks, plan.resume);
  }
  for (const auto& waiter : waiting_) cut_where_they_part(running, *waiter);
  if (WriteBack* write_back = controller_.write_back()) {
    write_back->follow(sequence, seated.only_holds() ? seated.prompt() : seated.tokens(),
                       seated.scope(), seated.chain);
  }
  steady_steps_ = 0;
  if (plan.fetches) {
    begin_fetch(running, plan);
  } else {
    note_refusal(seated, plan);
    start(running);
  }
}

void RequestQueue::start(Running& running) {
  RequestState& request = *running.request;
  if (!request.has_started() && !request.only_holds()) {
    controller_.visit(request.tokens(), running.marks, request.scope());
    request.source.seconds_saved =
        std::max(0.0, request.source.seconds_saved - running.since.seconds());
  }
  request.imported.clear();
  // A boundary just above where it resumes gets no cut, and counts on a checkpoint here.
  const Position resume = engine_.length(running.sequence);
  const auto nearby = running.marks.upper_bound(resume);
  if (nearby != running.marks.end() && nearby->first - resume <= cache::kNearby &&
      !running.cuts.contains(nearby->first)) {
    controller_.checkpoint(running.sequence, nearby->second);
  }
  request.start(running.sequence, resume, running.since);
}

void RequestQueue::cut_where_they_part(Running& reader, const RequestState& waiter) {
  if (!engine_.shape().has_checkpoints() || !waiter.may_reuse()) return;
  const TokenView resumable = waiter.tokens().first(waiter.tokens().size() - 1);
  const Position shared =
      cut_below(resumable, std::min(reader.request->shares(waiter), length(resumable)));
  if (shared > std::max(engine_.length(reader.sequence), reader.last_checkpoint)) {
    if (shared > reader.last_checkpoint + cache::kNearby) reader.cuts[shared] = cache::Mark::kFork;
  }
}

bool RequestQueue::waits_for_prefix(const RequestState& request, const cache::Plan& plan) const {
  if (!request.may_reuse() || request.has_started()) return false;
  return std::ranges::any_of(running_, [&](const Running& reader) {
    const Position shared = reader.request->shares(request);
    return shared > engine_.length(reader.sequence) && shared > plan.resume + cache::kNearby;
  });
}

}  // namespace reprise::scheduler
