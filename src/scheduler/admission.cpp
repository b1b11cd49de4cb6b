#include "scheduler/admission.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/image.h"
#include "cache/index/tree_snapshot.h"

namespace reprise::scheduler {

Admission::Admission(const engine::Engine& engine, CacheController& controller,
                     SequenceAllocator& allocator, StoreLoader& loader, RequestQueue& queue,
                     const CostModel& costs, std::size_t active_bytes)
    : engine_(engine),
      controller_(controller),
      allocator_(allocator),
      loader_(loader),
      queue_(queue),
      costs_(costs),
      defragmenter_(engine, controller, allocator, costs, active_bytes) {}

void Admission::add(std::unique_ptr<RequestState> request) {
  queue_.end_idle();
  loader_.note_arrival(*request);
  request->arrival = costs_.clock.now();
  for (RunningRequest& running : queue_.running()) plan_checkpoint_at_fork(running, *request);
  queue_.add_waiting(std::move(request));
}

// Later requests may pass one that waits for a store or for a prefix, and for a while one that
// lacks cells. They may not pass one that needs other adapters, or it would never get its turn.
void Admission::admit() {
  if (!queue_.take_change()) return;
  admit_urgent();
  if (are_all_sequences_busy()) return keep_waiting_from(0, WaitReason::kSequence);
  const Stopwatch since;
  Plans plans;
  order_by_due_time(plans);
  order_by_tenant();

  bool has_repacked = false;
  for (std::size_t place = 0; place < queue_.waiting().size();) {
    if (are_all_sequences_busy()) return keep_waiting_from(place, WaitReason::kSequence);
    RequestState& request = *queue_.waiting()[place];
    if (request.phase() == Phase::kQueued)
      loader_.search_bucket(request, plan_once(request, plans));
    if (request.phase() == Phase::kLookingUp) {
      ++place;
      continue;
    }
    const cache::Plan plan = plan_once(request, plans);
    if (const WaitReason reason = reason_to_wait(request, plan); reason != WaitReason::kNone) {
      if (reason == WaitReason::kCells && !request.blocked_at)
        request.blocked_at = queue_.admissions();
      const bool blocks_the_rest = reason == WaitReason::kAdapters ||
                                   (reason == WaitReason::kCells && !may_be_passed(request));
      if (blocks_the_rest) return keep_waiting_from(place, reason);
      request.wait_for(reason);
      ++place;
      continue;
    }

    plans.clear();
    if (!request.has_started()) request.source = source_of(request, plan);
    if (!has_repacked && defragment(beside_running(demand_of(request)), plan, 0)) {
      has_repacked = true;
      place = 0;  // the preempted requests are at the front now
      continue;
    }
    start(queue_.take_waiting(request), plan, since);
  }
}

// An urgent request preempts the youngest requests until it fits. They continue where they were
// once it has ended. Only one urgent request runs at a time.
void Admission::admit_urgent() {
  const auto is_urgent = [](const auto& one) { return one->is_urgent; };
  std::list<RunningRequest>& running = queue_.running();
  const auto first = std::ranges::find_if(queue_.waiting(), is_urgent);
  if (first == queue_.waiting().end() || (*first)->phase() != Phase::kQueued ||
      std::ranges::any_of(running, is_urgent, &RunningRequest::request)) {
    return;
  }
  RequestState& request = **first;
  for (const Stopwatch since;; queue_.preempt(running.back())) {
    const SequenceDemand demand = beside_running(demand_of(request));
    const cache::Plan plan = allocator_.plan(demand);
    loader_.search_bucket(request, plan);
    if (request.phase() == Phase::kLookingUp || loader_.must_wait_for_turn(plan)) return;
    if (running.empty() || (!needs_other_adapters(request) && allocator_.has_room(demand, plan)))
      return start(queue_.take_waiting(request), plan, since);
  }
}

bool Admission::admit_idle(std::unique_ptr<RequestState> request) {
  const SequenceDemand demand = demand_of(*request);
  const cache::Plan plan = allocator_.plan(demand);
  // An idle prefill has no image files, so it can only pass images that are cached.
  if (next_image(demand.tokens, plan.resume) < length(demand.tokens)) return false;
  if (!allocator_.can_spare_for(demand, plan)) return false;
  start(std::move(request), plan, {});
  return true;
}

// A request is due at its arrival plus the time that its own prefill will take. So requests whose
// prefix is cached start before that prefix is evicted, and no request is overtaken for longer than
// its own prefill. Preempted requests come before all others.
void Admission::order_by_due_time(Plans& plans) {
  constexpr std::ptrdiff_t kMostOrdered = 16;  // each one costs a plan
  auto& waiting = queue_.waiting();
  if (waiting.size() < 2) return;
  const auto head = std::views::take(waiting, kMostOrdered);
  std::unordered_map<const RequestState*, double> due;
  for (const auto& request : head) {
    const Position resume =
        request->phase() == Phase::kQueued ? plan_once(*request, plans).resume : 0;
    const double prefill = (length(request->tokens()) - resume) * costs_.token_seconds.value();
    due[request.get()] =
        request->has_started() ? std::numeric_limits<double>::lowest() : request->arrival + prefill;
  }
  std::ranges::stable_sort(head, {}, [&](const auto& one) { return due[one.get()]; });
}

// Tenants take turns. The request goes first whose tenant would have the fewest others running, and
// among equals the one whose tenant was served longest ago.
void Admission::order_by_tenant() {
  std::map<Scope, int> counts;
  for (const RunningRequest& running : queue_.running()) ++counts[running.request->owner().tenant];
  std::unordered_map<const RequestState*, std::pair<int, std::int64_t>> turns;
  for (const auto& request : queue_.waiting()) {
    const Scope tenant = request->owner().tenant;
    turns[request.get()] = {request->has_started() ? -1 : counts[tenant]++,
                            last_admissions_[tenant]};
  }
  if (counts.size() < 2) return;
  std::ranges::stable_sort(queue_.waiting(), {}, [&](const auto& one) { return turns[one.get()]; });
}

void Admission::keep_waiting_from(std::size_t place, WaitReason reason) {
  for (; place < queue_.waiting().size(); ++place) {
    RequestState& request = *queue_.waiting()[place];
    if (request.phase() == Phase::kQueued) request.wait_for(reason);
  }
}

// Gives the request a sequence and restores into it. A restore from a store only begins here.
void Admission::start(std::unique_ptr<RequestState> admitted, cache::Plan plan,
                      const Stopwatch& since) {
  admitted->enter(Phase::kRestoring);
  const std::size_t faults_before = controller_.faults();
  const SequenceId sequence = allocator_.allocate(beside_running(demand_of(*admitted)), plan);
  RunningRequest& running = queue_.add_running(std::move(admitted), sequence, since);
  RequestState& request = *running.request;
  if (controller_.faults() > faults_before) {
    request.source.met_damage = true;
    restart_emptied_sequences();
  }
  if (!request.has_started()) {  // allocate() may have replaced the plan
    request.source.tier = plan.tier;
    request.source.fetched = plan.fetched;
  }
  last_admissions_[request.owner().tenant] = queue_.admissions();
  controller_.tree().set_predicted(sequence, request.is_predicted);
  plan_checkpoints(running, plan);

  if (plan.too_slow != Tier::kNone) loader_.note_skipped(plan.too_slow);
  if (plan.fetches()) {
    loader_.begin_fetch(running, plan);
  } else {
    finish_restore(running);
  }
}

// If copying a prefix from a busy sequence fails, the controller empties that sequence too. Its
// request then has to prefill all its tokens again.
void Admission::restart_emptied_sequences() {
  for (RunningRequest& running : queue_.running()) {
    const Phase phase = running.request->phase();
    const bool had_prefilled = phase == Phase::kDecode || phase == Phase::kHolding;
    if (!had_prefilled || engine_.length(running.sequence) > 0) continue;
    running.lag = 0;
    running.request->enter(Phase::kPrefill);
  }
}

void Admission::plan_checkpoints(RunningRequest& running, const cache::Plan& plan) {
  const RequestState& request = *running.request;
  running.last_checkpoint = plan.resume;
  if (!request.is_idle) {
    const cache::CheckpointReasons reasons = cache::reasons_for_prompt(
        length(request.prompt()), request.boundaries(), plan.seen, plan.forks);
    running.reasons = cache::adjust_for_images(reasons, request.prompt(), request.images.files());
  }
  if (engine_.shape().has_checkpoints())
    running.planned_checkpoints = cache::choose_checkpoints(running.reasons, plan.resume);
  for (const auto& waiting : queue_.waiting()) plan_checkpoint_at_fork(running, *waiting);
}

// Makes the running request save a checkpoint where the waiting request's tokens leave its prompt,
// so that the shared prefix is prefilled only once.
void Admission::plan_checkpoint_at_fork(RunningRequest& running, const RequestState& waiting) {
  if (!engine_.shape().has_checkpoints() || !waiting.may_reuse()) return;
  const TokenView resumable = waiting.tokens().first(waiting.tokens().size() - 1);
  const Position fork =
      cut_before(resumable, std::min(running.request->shares(waiting), length(resumable)));
  if (fork > engine_.length(running.sequence) &&
      fork > running.last_checkpoint + cache::kNearbyTokens) {
    running.planned_checkpoints[fork] = cache::CheckpointReason::kFork;
  }
}

void Admission::finish_restore(RunningRequest& running) {
  RequestState& request = *running.request;
  if (!request.has_started() && !request.only_holds())
    controller_.tree().note_request(request.tokens(), running.reasons, request.scope());
  request.imported.clear();
  // choose_checkpoints() leaves out a position just after the resume point, on the assumption that
  // the resume point has a checkpoint. A sequence that is continued in place may have none yet.
  const Position resume = engine_.length(running.sequence);
  const auto next = running.reasons.upper_bound(resume);
  if (next != running.reasons.end() && next->first - resume <= cache::kNearbyTokens &&
      !running.planned_checkpoints.contains(next->first)) {
    controller_.checkpoint(running.sequence, next->second);
  }
  request.start(running.sequence, resume, running.since);
}

// The steps for which the same requests have already run are the best guess of how many more they
// will run, so a move must pay over that many.
void Admission::after_decode_step() {
  constexpr int kStepsBetweenChecks = 32;  // a check walks every sequence's path
  const int steps = queue_.count_steady_step();
  if (steps % kStepsBetweenChecks == 0 && !queue_.running().empty())
    defragment(beside_running({}), {}, steps);
}

// Returns true if it has repacked the pool. All requests are then preempted, and admit() restores
// them into the empty pool. That is not done during a fetch, whose work would be lost.
bool Admission::defragment(const SequenceDemand& demand, const cache::Plan& plan, int steps) {
  const Defragmenter::Advice advice = defragmenter_.offload_idle(demand, plan, steps);
  if (advice != Defragmenter::Advice::kRepack || loader_.is_fetching()) return false;
  queue_.preempt_all();
  allocator_.offload(allocator_.idle(), allocator_.plan(demand));
  return true;
}

Usage Admission::explain(RequestState& request) {
  loader_.take_answers(request);
  const cache::Plan plan = allocator_.plan(demand_of(request));
  Usage usage{.reused = plan.resume,
              .prefilled = length(request.prompt()) - plan.resume,
              .source = source_of(request, plan)};
  usage.source.seconds_saved = plan.resume * costs_.reported_token_seconds();
  return usage;
}

const cache::Plan& Admission::plan_once(const RequestState& request, Plans& plans) const {
  const auto [entry, is_new] = plans.try_emplace(&request);
  if (is_new) entry->second = allocator_.plan(demand_of(request));
  return entry->second;
}

// Adds the cells that the running requests still need.
SequenceDemand Admission::beside_running(SequenceDemand demand) const {
  for (const RunningRequest& running : queue_.running()) demand.promised += queue_.pending(running);
  return demand;
}

// Returns kNone if the request can start, given that a sequence is free.
WaitReason Admission::reason_to_wait(const RequestState& request, const cache::Plan& plan) const {
  if (loader_.must_wait_for_turn(plan)) return WaitReason::kStore;
  if (is_prefix_being_prefilled(request, plan)) return WaitReason::kPrefix;
  if (needs_other_adapters(request)) return WaitReason::kAdapters;
  if (!allocator_.has_room(beside_running(demand_of(request)), plan)) return WaitReason::kCells;
  return WaitReason::kNone;
}

bool Admission::needs_other_adapters(const RequestState& request) const {
  return !queue_.running().empty() &&
         queue_.running().front().request->scales() != request.scales();
}

// Whether a running request is still prefilling tokens that would let this one resume much later.
bool Admission::is_prefix_being_prefilled(const RequestState& request,
                                          const cache::Plan& plan) const {
  if (!request.may_reuse() || request.has_started()) return false;
  return std::ranges::any_of(queue_.running(), [&](const RunningRequest& running) {
    const Position shared = running.request->shares(request);
    return shared > engine_.length(running.sequence) && shared > plan.resume + cache::kNearbyTokens;
  });
}

// Others may pass a request that lacks cells only while one of the requests that first blocked it
// is still running. After that no more start, so the blocked request cannot starve.
bool Admission::may_be_passed(const RequestState& blocked) const {
  return std::ranges::any_of(queue_.running(), [&](const RunningRequest& running) {
    return running.admission < *blocked.blocked_at;
  });
}

bool Admission::are_all_sequences_busy() const {
  return std::ssize(queue_.running()) == engine_.sequences();
}

// Call this before the plan is carried out, which may evict the path that the prompt forks from.
Source Admission::source_of(const RequestState& request, const cache::Plan& plan) const {
  const cache::PrefixCache& tree = controller_.tree();
  const std::optional<storage::Chain>& on_disk = request.lookup.on_disk;
  const storage::TieredStore* store = loader_.store();
  Source source{
      .known = plan.known,
      .tier = plan.tier,
      .fetched = plan.fetched,
      .met_damage = request.source.met_damage,
      .outdated = on_disk ? on_disk->outdated : 0,
      .is_writing_limited =
          store != nullptr &&
          write_mode_for(store->folder().share_of_writes_left()) != WriteMode::kAll,
      .went_without_store = request.source.went_without_store || plan.too_slow != Tier::kNone,
      .precedent =
          std::make_shared<Precedent>(tree.history().precedent(request.prompt(), request.scope()))};
  if (plan.forks && plan.seen == plan.known)
    source.other_branch = cache::other_branch(tree.radix(), request.prompt(), request.scope());
  return source;
}

}  // namespace reprise::scheduler
