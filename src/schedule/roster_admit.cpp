// The roster's part in taking a job from the queue to a sequence: who goes next, and where it
// stops.
#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/image.h"
#include "schedule/roster.h"
#include "schedule/source.h"

namespace reprise::schedule {

// A job whose unread prefix another is reading lets later ones pass, and so for a while does one
// that lacks cells. One that waits for the jobs with other scales to end does not.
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
    if (!seating_.has_room(asked, plan)) {
      if (!lets_others_pass(*waiting_[i++])) return;
      continue;
    }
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

// They pass while a job still runs that was in its way at first. After that only those that passed
// can be, and no more join them, so it cannot starve.
bool Roster::lets_others_pass(Job& blocked) {
  if (!blocked.blocked_at) blocked.blocked_at = admissions_;
  return std::ranges::any_of(
      running_, [&](const Running& one) { return one.admission < *blocked.blocked_at; });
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

void Roster::seat(std::unique_ptr<Job> job, const Stopwatch& since,
                  std::optional<cache::Mark> errand) {
  const std::size_t faults = keeper_.faults();
  const auto [sequence, plan] = seating_.seat(demand(job.get()));
  job->source.met_damage |= keeper_.faults() > faults;
  if (plan.resume == 0 && !job->has_started()) job->source.home = Home::kNone;

  Running& running = running_.emplace_back(std::move(job), sequence, since, errand);
  const Job& seated = *running.job;
  running.last_checkpoint = plan.resume;
  running.admission = admissions_++;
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

void Roster::cut_where_they_part(Running& reader, const Job& waiter) {
  if (!engine_.shape().has_checkpoints() || !waiter.may_reuse()) return;
  const TokenView resumable = waiter.tokens().first(waiter.tokens().size() - 1);
  const Position shared =
      cut_below(resumable, std::min(reader.job->shares(waiter), length(resumable)));
  if (shared > std::max(engine_.length(reader.sequence), reader.last_checkpoint)) {
    if (shared > reader.last_checkpoint + cache::kNearby) reader.cuts[shared] = cache::Mark::kFork;
  }
}

bool Roster::waits_for_prefix(const Job& job, const cache::Plan& plan) const {
  if (!job.may_reuse() || job.has_started()) return false;
  return std::ranges::any_of(running_, [&](const Running& reader) {
    const Position shared = reader.job->shares(job);
    return shared > engine_.length(reader.sequence) && shared > plan.resume + cache::kNearby;
  });
}

}  // namespace reprise::schedule
