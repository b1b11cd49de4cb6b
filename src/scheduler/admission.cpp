// The queue's part in taking a request to a sequence: who goes next, and where it stops.
#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/image.h"
#include "cache/index/tree_snapshot.h"
#include "scheduler/request_queue.h"

namespace reprise::scheduler {

// A request whose unread prefix another is reading lets later ones pass, and so for a while does
// one that lacks cells. One that waits for the requests with other scales to end does not.
void RequestQueue::admit() {
  if (!std::exchange(may_admit_, false) && !looks_up_) return;
  looks_up_ = false;
  admit_urgent();
  if (std::ssize(running_) == engine_.sequences()) return hold_from(0, RequestPhase::kSlot);
  const Stopwatch watch;
  order_queue();
  bool is_defragmented = false;
  for (std::size_t i = 0; i < waiting_.size(); ++i) {
    if (std::ssize(running_) == engine_.sequences()) return hold_from(i, RequestPhase::kSlot);
    RequestState& request = *waiting_[i];
    if (waits_for_lookup(request)) {
      request.timeline().hold(RequestPhase::kStore);
      continue;
    }
    const SequenceDemand asked = demand(&request);
    const cache::Plan plan = allocator_.plan(asked);
    if (const std::optional<RequestPhase> reason = waits_for_state(request, plan)) {
      request.timeline().hold(*reason);
      continue;
    }
    if (!running_.empty() && running_.front().request->scales() != request.scales())
      return hold_from(i, RequestPhase::kAdapters);
    if (!allocator_.has_room(asked, plan)) {
      if (!lets_others_pass(request)) return hold_from(i, RequestPhase::kRoom);
      request.timeline().hold(RequestPhase::kRoom);
      continue;
    }
    if (!request.has_started()) request.source = source_of(request, plan);
    if (!is_defragmented && defragment(asked, plan, 0)) {
      is_defragmented = true;
      i = -1;
      continue;
    }
    const auto entry = waiting_.begin() + static_cast<std::ptrdiff_t>(i--);
    std::unique_ptr<RequestState> admitted = std::move(*entry);
    waiting_.erase(entry);
    allocate(std::move(admitted), plan, watch);
  }
}

// Notes why the requests from this place in the queue on are waiting.
void RequestQueue::hold_from(std::size_t place, RequestPhase reason) {
  for (; place < waiting_.size(); ++place) waiting_[place]->timeline().hold(reason);
}

// Who has yet to supply the state that the request will reuse. Empty if nobody has.
std::optional<RequestPhase> RequestQueue::waits_for_state(RequestState& request,
                                                          const cache::Plan& plan) {
  if (waits_for_store(request, plan)) return RequestPhase::kStore;
  if (waits_for_prefix(request, plan)) return RequestPhase::kPrefix;
  return std::nullopt;
}

// The youngest requests make way, and go on where they were once it has ended.
void RequestQueue::admit_urgent() {
  const auto is_urgent = [](const auto& one) { return one->is_urgent; };
  const auto first = std::ranges::find_if(waiting_, is_urgent);
  if (first == waiting_.end() ||
      std::ranges::any_of(running_, is_urgent, &RunningRequest::request) ||
      waits_for_lookup(**first)) {
    return;
  }
  RequestState& request = **first;
  for (const Stopwatch watch;; preempt(running_.back())) {
    const SequenceDemand asked = demand(&request);
    const cache::Plan plan = allocator_.plan(asked);
    if (waits_for_store(request, plan)) return;
    if (running_.empty() || (running_.front().request->scales() == request.scales() &&
                             allocator_.has_room(asked, plan))) {
      const auto entry = std::ranges::find_if(waiting_, is_urgent);
      std::unique_ptr<RequestState> admitted = std::move(*entry);
      waiting_.erase(entry);
      allocate(std::move(admitted), plan, watch);
      return;
    }
  }
}

// They pass while a request still runs that was in its way at first. After that only those that
// passed can be, and no more join them, so it cannot starve.
bool RequestQueue::lets_others_pass(RequestState& blocked) {
  if (!blocked.blocked_at) blocked.blocked_at = admissions_;
  return std::ranges::any_of(
      running_, [&](const RunningRequest& one) { return one.admission < *blocked.blocked_at; });
}

// A request is due when it has waited as long as its own reading will take. So those that find
// their prefix in the cache go before it is evicted, and none is overtaken for longer than that.
void RequestQueue::order_queue() {
  constexpr std::size_t kMostOrdered = 16;  // each costs a look-up
  if (waiting_.size() < 2) return;
  std::vector<std::pair<double, std::unique_ptr<RequestState>>> head;
  while (!waiting_.empty() && head.size() < kMostOrdered) {
    const RequestState& request = *waiting_.front();
    const Position pending = length(request.tokens()) - allocator_.plan(demand(&request)).resume;
    const double due = request.arrival + (pending * costs_.prompt_token.value());
    head.emplace_back(request.has_started() ? std::numeric_limits<double>::lowest() : due,
                      std::move(waiting_.front()));
    waiting_.pop_front();
  }
  std::ranges::stable_sort(head, {}, [](const auto& entry) { return entry.first; });
  for (auto& [due, request] : std::views::reverse(head)) waiting_.push_front(std::move(request));

  // Keys take turns: first the one that would have the fewest running, then the one served longest
  // ago.
  std::map<Scope, int> counts;
  for (const RunningRequest& running : running_) ++counts[running.request->owner().tenant];
  std::unordered_map<const RequestState*, std::pair<int, std::int64_t>> turns;
  for (const auto& request : waiting_) {
    const Scope tenant = request->owner().tenant;
    turns[request.get()] = {request->has_started() ? -1 : counts[tenant]++,
                            last_admissions_[tenant]};
  }
  if (counts.size() > 1)
    std::ranges::stable_sort(waiting_, {}, [&](const auto& one) { return turns[one.get()]; });
}

// Before the plan is carried out, which may evict the other path.
Source RequestQueue::source_of(const RequestState& request, const cache::Plan& plan) const {
  const cache::PrefixCache& tree = controller_.tree();
  const std::optional<storage::Chain>& on_disk = request.lookup.on_disk;
  Source source{
      .known = plan.known,
      .tier = plan.tier,
      .fetched = plan.fetched,
      .met_damage = request.source.met_damage,
      .outdated = on_disk ? on_disk->outdated : 0,
      .is_writing_limited =
          store_ != nullptr &&
          write_mode_for(store_->folder().share_of_writes_left()) != WriteMode::kAll,
      .went_without_store = request.source.went_without_store || plan.too_slow != Tier::kNone,
      .precedent = std::make_shared<Precedent>(tree.precedent(request.prompt(), request.scope()))};
  if (plan.forks && plan.seen == plan.known)
    source.other_branch = cache::other_branch(tree.radix(), request.prompt(), request.scope());
  return source;
}

void RequestQueue::allocate(std::unique_ptr<RequestState> admitted, cache::Plan plan,
                            const Stopwatch& since) {
  admitted->timeline().enter(RequestPhase::kRestoring);
  const std::size_t faults = controller_.faults();
  const SequenceId sequence = allocator_.allocate(demand(admitted.get()), plan);
  RunningRequest& running =
      running_.emplace_back(std::move(admitted), sequence, since, admissions_++);
  RequestState& request = *running.request;
  request.source.met_damage |= controller_.faults() > faults;
  if (!request.has_started()) {
    request.source.tier = plan.tier;
    request.source.fetched = plan.fetched;
  }
  last_admissions_[request.owner().tenant] = admissions_;
  controller_.tree().set_predicted(sequence, request.is_predicted);
  running.last_checkpoint = plan.resume;
  if (!request.is_idle) {
    const cache::CheckpointReasons reasons = controller_.tree().checkpoint_reasons(
        request.prompt(), request.boundaries(), plan.seen, plan.forks, request.scope());
    running.reasons = cache::adjust_for_images(reasons, request.prompt(), request.images.files());
  }
  if (engine_.shape().has_checkpoints())
    running.planned_checkpoints = cache::choose_checkpoints(running.reasons, plan.resume);
  for (const auto& waiter : waiting_) cut_where_they_part(running, *waiter);
  steady_steps_ = 0;

  // A store that once was slow is tried again after a few refusals.
  Estimate& slow = plan.too_slow == Tier::kDisk ? costs_.disk_byte : costs_.bucket_byte;
  if (plan.too_slow != Tier::kNone) slow.add(slow.value() / 2);
  if (plan.fetches()) {
    begin_fetch(running, plan);
  } else {
    start(running);
  }
}

void RequestQueue::start(RunningRequest& running) {
  RequestState& request = *running.request;
  if (!request.has_started() && !request.only_holds())
    controller_.tree().note_request(request.tokens(), running.reasons, request.scope());
  request.imported.clear();
  // A boundary just above where it resumes gets no cut, and counts on a checkpoint here.
  const Position resume = engine_.length(running.sequence);
  const auto nearby = running.reasons.upper_bound(resume);
  if (nearby != running.reasons.end() && nearby->first - resume <= cache::kNearbyTokens &&
      !running.planned_checkpoints.contains(nearby->first)) {
    controller_.checkpoint(running.sequence, nearby->second);
  }
  request.start(running.sequence, resume, running.since);
}

void RequestQueue::cut_where_they_part(RunningRequest& prefilling, const RequestState& waiter) {
  if (!engine_.shape().has_checkpoints() || !waiter.may_reuse()) return;
  const TokenView resumable = waiter.tokens().first(waiter.tokens().size() - 1);
  const Position shared =
      cut_before(resumable, std::min(prefilling.request->shares(waiter), length(resumable)));
  if (shared > std::max(engine_.length(prefilling.sequence), prefilling.last_checkpoint)) {
    if (shared > prefilling.last_checkpoint + cache::kNearbyTokens)
      prefilling.planned_checkpoints[shared] = cache::CheckpointReason::kFork;
  }
}

bool RequestQueue::waits_for_prefix(const RequestState& request, const cache::Plan& plan) const {
  if (!request.may_reuse() || request.has_started()) return false;
  return std::ranges::any_of(running_, [&](const RunningRequest& prefilling) {
    const Position shared = prefilling.request->shares(request);
    return shared > engine_.length(prefilling.sequence) &&
           shared > plan.resume + cache::kNearbyTokens;
  });
}

}  // namespace reprise::scheduler
