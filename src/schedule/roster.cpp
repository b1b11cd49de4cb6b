#include "schedule/roster.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "cache/picture.h"
#include "schedule/fetch_plan.h"
#include "schedule/transit.h"

namespace reprise::schedule {

Roster::Roster(const engine::Engine& engine, Keeper& keeper, Rates& rates, store::Disk* disk,
               std::size_t weight_bytes)
    : engine_(engine),
      keeper_(keeper),
      rates_(rates),
      disk_(disk),
      seating_(engine, keeper, rates, weight_bytes),
      slots_(engine.sequences()) {}

void Roster::add(std::unique_ptr<Job> job) {
  for (Running& running : running_) cut_where_they_part(running, *job);
  waiting_.push_back(std::move(job));
  may_admit_ = true;
}

void Roster::drop_cancelled() {
  const auto is_cancelled = [](const auto& job) { return job->channel()->is_cancelled(); };
  may_admit_ |= std::erase_if(waiting_, is_cancelled) > 0;
  for (auto next = running_.begin(); next != running_.end();) {
    Running& running = *next++;
    if (is_cancelled(running.job)) retire(running);
  }
}

// In order of arrival, but a job whose unread prefix another is reading lets later ones pass.
void Roster::admit() {
  if (!std::exchange(may_admit_, false) && !looks_up_) return;
  looks_up_ = false;
  const Stopwatch watch;
  bool repacked = false;
  for (std::size_t i = 0; i < waiting_.size() && std::ssize(running_) < engine_.sequences();) {
    take_lookup(*waiting_[i]);
    const Demand asked = demand(waiting_[i].get());
    const cache::Plan plan = seating_.plan(asked);
    if (waits_for_disk(*waiting_[i], plan) || waits_for_prefix(*waiting_[i], plan)) {
      ++i;
      continue;
    }
    if (!seating_.has_room(asked, plan)) return;
    if (!repacked && repack(asked, 0)) {
      repacked = true;
      i = 0;
      continue;
    }
    const auto entry = waiting_.begin() + static_cast<std::ptrdiff_t>(i);
    std::unique_ptr<Job> job = std::move(*entry);
    waiting_.erase(entry);
    seat(std::move(job), watch);
  }
}

void Roster::seat(std::unique_ptr<Job> job, const Stopwatch& since) {
  const Demand asked = demand(job.get());
  const std::size_t faults = keeper_.faults();
  const Tokens other_way = source_of(*job, seating_.plan(asked)).other_way;
  const auto [sequence, plan] = seating_.seat(asked);
  if (!job->has_started()) {
    const bool met_damage = job->source.met_damage || keeper_.faults() > faults;
    job->source = source_of(*job, plan);
    job->source.other_way = other_way;
    job->source.met_damage = met_damage;
  }
  Running& running = running_.emplace_back(std::move(job), sequence, since);
  Job& seated = *running.job;
  running.last_checkpoint = plan.resume;
  running.marks =
      cache::mark_prompt(length(seated.prompt()), seated.boundaries(), plan.known, plan.forks);
  if (engine_.shape().has_checkpoints())
    running.cuts = cache::choose_cuts(running.marks, plan.resume);
  for (const auto& waiter : waiting_) cut_where_they_part(running, *waiter);
  if (Persister* persister = keeper_.persister()) {
    persister->follow(sequence, seated.only_holds() ? seated.prompt() : seated.tokens(),
                      seated.scope(), seated.chain);
  }
  steady_steps_ = 0;
  if (!plan.fetches) {
    // A disk that once was slow is tried again after a few refusals.
    if (resumable(seated.chain, engine_.shape(), length(seated.tokens()) - 1, engine_.context()) >
            plan.resume &&
        seated.may_reuse()) {
      rates_.fetched_byte.add(rates_.fetched_byte.value() / 2);
    }
    start(running);
    return;
  }
  std::vector<store::Located> entries =
      asked.is_imported ? seated.imported : entries_to_fetch(seated.chain, engine_.shape(), plan);
  running.fetch_bytes = total_bytes(entries);
  running.fetch = std::make_unique<store::Fetch>(
      std::move(entries), seated.tokens(), keeper_.pool(),
      store::Fetch::Window{read_ahead(engine_.shape()), engine_.shape().span_bytes(kSpanTokens)});
}

void Roster::start(Running& running) {
  Job& job = *running.job;
  if (!job.has_started() && !job.only_holds()) {
    keeper_.visit(job.tokens(), running.marks, job.scope());
    job.source.seconds_saved = std::max(0.0, job.source.seconds_saved - running.since.seconds());
  }
  job.imported.clear();
  // A boundary just above where it resumes gets no cut, and counts on a checkpoint here.
  const Position resume = engine_.length(running.sequence);
  const auto nearby = running.marks.upper_bound(resume);
  if (nearby != running.marks.end() && nearby->first - resume <= cache::kNearby &&
      !running.cuts.contains(nearby->first)) {
    keeper_.checkpoint(running.sequence, nearby->second);
  }
  job.start(running.sequence, resume, running.since);
}

bool Roster::load_fetched() {
  bool loaded = false;
  for (auto next = running_.begin(); next != running_.end();) {
    Running& running = *next++;
    if (const auto fetched = running.fetch ? running.fetch->take() : std::nullopt) {
      load(running, *fetched);
      loaded = true;
    }
  }
  return loaded;
}

void Roster::load(Running& running, const store::Fetch::Result& fetched) {
  Job& job = *running.job;
  const bool is_last = running.fetch->is_done();
  const Position cells = engine_.shape().has_spans()
                             ? fetched.located->to - fetched.located->entry.from
                             : (is_last && engine_.uses_cells() ? running.last_checkpoint : 0);
  while (engine_.cells().free() < cells && seating_.evict_idle()) {
  }
  if (engine_.cells().free() < cells && running_.size() > 1) {  // replies have grown meanwhile
    park(running);
    return;
  }
  try {
    if (fetched.fault) throw Error::failed(*fetched.fault);
    keeper_.load_fetched(running.sequence, job.tokens(), running.last_checkpoint, fetched, is_last);
  } catch (const std::exception& error) {
    if (!job.imported.empty()) {
      retire(running)->channel()->fail(
          Error::invalid("filename", std::string("cannot be restored: ") + error.what()));
      return;
    }
    disk_->discard(*fetched.located, error.what());
    job.source.met_damage = true;
    drop_from(job.chain, *fetched.located);
    park(running);
    return;
  }
  if (!is_last) return;
  if (running.fetch_bytes >= kMiB) {  // a smaller one measures only latency
    rates_.fetched_byte.add(running.fetching.seconds() / static_cast<double>(running.fetch_bytes));
  }
  running.fetch.reset();
  may_admit_ = true;
  start(running);
}

Usage Roster::explain(const Job& job) const {
  const cache::Plan plan = seating_.plan(demand(&job));
  return {.reused = plan.resume,
          .read = length(job.prompt()) - plan.resume,
          .source = source_of(job, plan)};
}

Source Roster::source_of(const Job& job, const cache::Plan& plan) const {
  Source source{.known = plan.known, .seconds_saved = plan.resume * rates_.prompt_token.value()};
  if (plan.fetches) {
    source.home = Home::kDisk;
  } else if (plan.resume > 0) {
    source.home = plan.top() ? Home::kRam : Home::kEngine;
  }
  if (!plan.forks) return source;
  const cache::Trie& trie = keeper_.tree().trie();
  source.other_way = length(trie.match(job.prompt(), job.scope())) == plan.known
                         ? cache::other_way(trie, job.prompt(), job.scope())
                         : job.chain.other_way;
  return source;
}

Demand Roster::demand(const Job* job) const {
  Demand asked;
  if (job != nullptr) {
    asked = {job->tokens(),     job->scope(), job->may_reuse(),
             job->reply_room(), &job->chain,  !job->imported.empty()};
  }
  for (const Running& running : running_) asked.promised += unread(running);
  return asked;
}

void Roster::cut_where_they_part(Running& reader, const Job& waiter) {
  if (!engine_.shape().has_checkpoints() || !waiter.may_reuse()) return;
  if (reader.job->scope() != waiter.scope()) return;
  const TokenView resumable = waiter.tokens().first(waiter.tokens().size() - 1);
  const Position shared = common_prefix(reader.job->prompt(), resumable);
  if (shared > std::max(engine_.length(reader.sequence), reader.last_checkpoint)) {
    if (shared > reader.last_checkpoint + cache::kNearby) reader.cuts[shared] = cache::Mark::kFork;
  }
}

void Roster::take_lookup(Job& job) {
  if (job.lookup.valid() &&
      job.lookup.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    job.chain = job.lookup.get();
  }
}

// A job's look-up is outdated by what this server has written since. And restores take turns, which
// bounds what is read ahead.
bool Roster::waits_for_disk(Job& job, const cache::Plan& plan) {
  constexpr double kPatienceSeconds = 2;
  const Persister* persister = keeper_.persister();
  if (persister != nullptr && job.may_reuse() && !job.lookup.valid() &&
      persister->has_written_more(job.tokens(), job.scope(), job.chain, plan.resume)) {
    job.lookup = disk_->find_later({job.tokens().begin(), job.tokens().end()}, job.scope());
    job.looking = {};
  }
  if (job.lookup.valid() && job.looking.seconds() < kPatienceSeconds) return looks_up_ = true;
  return plan.fetches && is_fetching();
}

bool Roster::is_fetching() const {
  return std::ranges::any_of(running_, [](const Running& one) { return one.fetch != nullptr; });
}

bool Roster::waits_for_prefix(const Job& job, const cache::Plan& plan) const {
  if (!job.may_reuse() || job.has_started()) return false;
  return std::ranges::any_of(running_, [&](const Running& reader) {
    if (reader.job->scope() != job.scope()) return false;
    const Position shared = common_prefix(reader.job->prompt(), job.tokens());
    return shared > engine_.length(reader.sequence) && shared > plan.resume + cache::kNearby;
  });
}

// Parked jobs are restored into an empty pool. One that is still being restored cannot be parked.
bool Roster::repack(const Demand& demand, int steps) {
  if (!seating_.tidy(demand, steps) || is_fetching()) return false;
  while (!running_.empty()) park(running_.back());
  seating_.vacate_all(demand);
  return true;
}

// The time already lost to neighbours is the best guess of the time still to lose.
void Roster::replies_advanced() {
  constexpr int kTidyEvery = 32;
  if (++steady_steps_ % kTidyEvery == 0 && !running_.empty())
    repack(demand(nullptr), steady_steps_);
}

bool Roster::free_cells() {
  if (seating_.evict_idle()) return true;
  if (running_.size() < 2) return false;
  park(running_.back());
  return true;
}

Position Roster::unread(const Running& running) const {
  return length(running.job->tokens()) - engine_.length(running.sequence);
}

std::unique_ptr<Job> Roster::retire(Running& running) {
  const SequenceId sequence = running.sequence;
  std::unique_ptr<Job> job = std::move(running.job);
  const bool is_restored = running.fetch == nullptr;
  running_.remove_if([&](const Running& one) { return &one == &running; });
  seating_.stand(sequence);
  may_admit_ = true;
  steady_steps_ = 0;
  if (!is_restored) {
    keeper_.vacate(sequence, {});
    return job;
  }
  const TokenView held = job->tokens().first(engine_.length(sequence));
  if (!held.empty()) slots_[job->slot().value()] = {{held.begin(), held.end()}, job->scope()};
  keeper_.checkpoint(sequence, cache::Mark::kReplyEnd);
  if (Persister* persister = keeper_.persister()) persister->settle(sequence);
  return job;
}

void Roster::park(Running& running) {
  waiting_.push_front(retire(running));
}

void Roster::fail_all(const Error& error) {
  while (!running_.empty()) park(running_.front());
  for (const auto& job : std::exchange(waiting_, {})) job->channel()->fail(error);
}

Tokens Roster::conversation(int slot, Scope scope) const {
  return slots_[slot].scope == scope ? slots_[slot].tokens : Tokens();
}

std::vector<SlotState> Roster::slots(Scope scope) const {
  std::vector<SlotState> states;
  states.reserve(slots_.size());
  for (const Slot& slot : slots_) {
    states.push_back({.tokens = slot.scope == scope ? length(slot.tokens) : 0});
  }
  for (const Running& running : running_) {
    if (running.job->scope() != scope) continue;
    states[running.job->slot().value_or(running.sequence)].is_busy = true;
  }
  return states;
}

void Roster::erase(int slot, Scope scope) {
  if (slots_[slot].scope != scope) return;
  const Tokens tokens = std::exchange(slots_[slot].tokens, {});
  if (!tokens.empty()) keeper_.erase(tokens, scope, seating_.idle());
}

}  // namespace reprise::schedule
