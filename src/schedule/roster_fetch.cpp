// The roster's part in a restore from a slower home: look up, fetch, load.
#include <algorithm>
#include <exception>
#include <utility>

#include "schedule/fetch_plan.h"
#include "schedule/roster.h"
#include "schedule/transit.h"

namespace reprise::schedule {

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

void Roster::begin_fetch(Running& running, const cache::Plan& plan) {
  const Job& job = *running.job;
  const StateShape& shape = engine_.shape();
  std::vector<store::Located> entries =
      job.imported.empty() ? entries_to_fetch(job.chain, shape, plan) : job.imported;
  running.fetch_bytes = total_bytes(entries);
  running.fetch = std::make_unique<store::Fetch>(
      std::move(entries), job.tokens(), keeper_.pool(),
      store::Fetch::Window{read_ahead(shape), shape.span_bytes(kSpanTokens)});
}

// A disk that once was slow is tried again after a few refusals.
void Roster::note_refusal(const Job& job, const cache::Plan& plan) {
  const Position stored =
      resumable(job.chain, engine_.shape(), length(job.tokens()) - 1, engine_.context());
  if (stored > plan.resume && job.may_reuse())
    rates_.fetched_byte.add(rates_.fetched_byte.value() / 2);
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

}  // namespace reprise::schedule
