#include "schedule/roster.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/image.h"
#include "schedule/source.h"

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
  end_errand();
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

// A job whose unread prefix another is reading lets later ones pass. One that lacks cells does not,
// nor one that waits for the jobs with other scales to end.
void Roster::admit() {
  if (!std::exchange(may_admit_, false) && !looks_up_) return;
  looks_up_ = false;
  if (std::ssize(running_) == engine_.sequences()) return;
  const Stopwatch watch;
  order_queue();
  bool repacked = false;
  for (std::size_t i = 0; i < waiting_.size() && std::ssize(running_) < engine_.sequences();) {
    take_lookup(*waiting_[i]);
    const Demand asked = demand(waiting_[i].get());
    const cache::Plan plan = seating_.plan(asked);
    if (waits_for_disk(*waiting_[i], plan) || waits_for_prefix(*waiting_[i], plan)) {
      ++i;
      continue;
    }
    if (!running_.empty() && running_.front().job->scales() != waiting_[i]->scales()) return;
    if (!seating_.has_room(asked, plan)) return;
    if (!repacked && repack(asked, 0)) {
      repacked = true;
      i = 0;
      continue;
    }
    const auto entry = waiting_.begin() + static_cast<std::ptrdiff_t>(i);
    std::unique_ptr<Job> job = std::move(*entry);
    waiting_.erase(entry);
    if (!job->has_started()) job->source = source_of(*job, plan, keeper_.tree(), rates_);
    seat(std::move(job), watch, std::nullopt);
  }
}

// A job is due when it has waited as long as its own reading will take. So those that find their
// prefix in the cache go before it is evicted, and none is overtaken for longer than that.
void Roster::order_queue() {
  constexpr std::size_t kMostOrdered = 16;  // each costs a look-up
  if (waiting_.size() < 2) return;
  std::vector<std::pair<double, std::unique_ptr<Job>>> head;
  while (!waiting_.empty() && head.size() < kMostOrdered) {
    const Job& job = *waiting_.front();
    const Position unread = length(job.tokens()) - seating_.plan(demand(&job)).resume;
    const double due = (unread * rates_.prompt_token.value()) - job.age.seconds();
    head.emplace_back(job.has_started() ? std::numeric_limits<double>::lowest() : due,
                      std::move(waiting_.front()));
    waiting_.pop_front();
  }
  std::ranges::stable_sort(head, {}, [](const auto& entry) { return entry.first; });
  for (auto& [due, job] : std::views::reverse(head)) waiting_.push_front(std::move(job));
}

bool Roster::start_errand(std::unique_ptr<Job> job, cache::Mark mark) {
  const Demand asked = demand(job.get());
  // It has no files to read images from.
  if (next_image(asked.tokens, seating_.plan(asked).resume) < length(asked.tokens)) return false;
  if (!seating_.can_spare_for(asked)) return false;
  seat(std::move(job), {}, mark);
  return true;
}

const Running* Roster::errand() const {
  return !running_.empty() && running_.front().errand ? &running_.front() : nullptr;
}

void Roster::end_errand() {
  if (errand() != nullptr) retire(running_.front());
}

void Roster::seat(std::unique_ptr<Job> job, const Stopwatch& since,
                  std::optional<cache::Mark> errand) {
  const std::size_t faults = keeper_.faults();
  const auto [sequence, plan] = seating_.seat(demand(job.get()));
  job->source.met_damage |= keeper_.faults() > faults;
  if (plan.resume == 0 && !job->has_started()) job->source.home = Home::kNone;

  Running& running = running_.emplace_back(std::move(job), sequence, since, errand);
  const Job& seated = *running.job;
  running.last_checkpoint = plan.resume;
  if (!errand) {
    const cache::Marks marks = keeper_.tree().mark(seated.prompt(), seated.boundaries(), plan.known,
                                                   plan.forks, seated.scope());
    running.marks = cache::mark_images(marks, seated.prompt(), seated.images.files());
  }
  if (engine_.shape().has_checkpoints()) {
    running.cuts = cache::choose_cuts(running.marks, plan.resume);
  }
  for (const auto& waiter : waiting_) cut_where_they_part(running, *waiter);
  if (Persister* persister = keeper_.persister()) {
    persister->follow(sequence, seated.only_holds() ? seated.prompt() : seated.tokens(),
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

Usage Roster::explain(const Job& job) const {
  const cache::Plan plan = seating_.plan(demand(&job));
  return {.reused = plan.resume,
          .read = length(job.prompt()) - plan.resume,
          .source = source_of(job, plan, keeper_.tree(), rates_)};
}

Demand Roster::demand(const Job* job) const {
  Demand asked;
  if (job != nullptr) {
    asked = {job->tokens(), job->scope(),           job->may_reuse(), job->reply_room(),
             &job->chain,   !job->imported.empty(), job->only_holds()};
  }
  for (const Running& running : running_) asked.promised += unread(running);
  return asked;
}

void Roster::cut_where_they_part(Running& reader, const Job& waiter) {
  if (!engine_.shape().has_checkpoints() || !waiter.may_reuse()) return;
  if (reader.job->scope() != waiter.scope()) return;
  const TokenView resumable = waiter.tokens().first(waiter.tokens().size() - 1);
  const Position shared = cut_below(resumable, common_prefix(reader.job->prompt(), resumable));
  if (shared > std::max(engine_.length(reader.sequence), reader.last_checkpoint)) {
    if (shared > reader.last_checkpoint + cache::kNearby) reader.cuts[shared] = cache::Mark::kFork;
  }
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
  // The others go first. If it was a window's pool that ran out, the cells would seem to be there.
  may_admit_ = false;
  return true;
}

Position Roster::unread(const Running& running) const {
  return length(running.job->tokens()) - engine_.length(running.sequence);
}

std::unique_ptr<Job> Roster::retire(Running& running) {
  const SequenceId sequence = running.sequence;
  const bool is_errand = running.errand.has_value();
  const bool is_cut_short = is_errand && unread(running) > 1;
  const cache::Mark mark = running.errand.value_or(cache::Mark::kReplyEnd);
  std::unique_ptr<Job> job = std::move(running.job);
  const bool is_restored = running.fetch == nullptr && !engine_.is_restoring(sequence);
  running_.remove_if([&](const Running& one) { return &one == &running; });
  seating_.stand(sequence);
  may_admit_ = true;
  steady_steps_ = 0;
  if (!is_restored) {
    keeper_.vacate(sequence, {});
    return job;
  }
  const TokenView held = job->tokens().first(engine_.length(sequence));
  if (!held.empty() && !is_errand && job->has_started()) {
    slots_.assign(job->slot().value(), held, job->caller(), job->scales());
  }
  // The request that cut an errand short is waiting, and most likely goes on from there.
  if (!is_cut_short) keeper_.checkpoint(sequence, mark);
  if (Persister* persister = keeper_.persister()) persister->settle(sequence);
  return job;
}

void Roster::park(Running& running) {
  const bool is_errand = running.errand.has_value();
  std::unique_ptr<Job> job = retire(running);
  if (!is_errand) waiting_.push_front(std::move(job));
}

void Roster::fail_all(const Error& error) {
  while (!running_.empty()) park(running_.front());
  for (const auto& job : std::exchange(waiting_, {})) job->channel()->fail(error);
}

Tokens Roster::conversation(int slot, Scope scope) const {
  const TokenView tokens = slots_.conversation(slot, scope);
  return {tokens.begin(), tokens.end()};
}

std::vector<SlotState> Roster::slots(Scope scope) const {
  std::vector<SlotState> states(engine_.sequences());
  for (int slot = 0; SlotState& state : states) {
    state.tokens = length(slots_.conversation(slot++, scope));
  }
  for (const Running& running : running_) {
    if (running.errand || running.job->caller() != scope) continue;
    states[running.job->slot().value_or(running.sequence)].is_busy = true;
  }
  return states;
}

void Roster::erase(int slot, Scope scope) {
  const Tokens tokens = conversation(slot, scope);
  if (tokens.empty()) return;
  keeper_.erase(tokens, scaled(scope, slots_.scales(slot)), seating_.idle());
  slots_.assign(slot, {}, scope, {});
}

}  // namespace reprise::schedule
