// The roster's part in a restore from a slower home: look up, fetch, load.
#include <algorithm>
#include <exception>
#include <utility>

#include "schedule/fetch_plan.h"
#include "schedule/roster.h"
#include "schedule/transit.h"
#include "store/bucket.h"

namespace reprise::schedule {
namespace {

constexpr double kPatienceSeconds = 2;

template <typename T>
bool is_ready(const std::future<T>& future) {
  return future.valid() && future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// A home that once was slow is tried again after a few refusals.
void forgive(Estimate& cost) {
  if (cost.is_settled()) cost.add(cost.value() / 2);
}

void begin_search(Job& job, const cache::Plan& plan, const engine::Engine& engine, Rates& rates,
                  store::Disk& disk) {
  const Position prompt = length(job.tokens());
  if (!disk.has_bucket() || !is_worth_asking(prompt, plan.resume, engine.micro_batch())) return;
  if (rates.bucket_lookup.is_settled() && rates.prompt_token.is_settled() &&
      rates.bucket_lookup.value() > (prompt - plan.resume) * rates.prompt_token.value()) {
    forgive(rates.bucket_lookup);
    job.chain.search = std::make_shared<store::Search>();
    return;
  }
  job.chain.search =
      disk.search_bucket(job.tokens(), job.scope(), job.chain.covered(), plan.resume);
}

// The bucket's entries join the chain only if they beat reading on from `plan`, which has none.
void end_search(Job& job, const cache::Plan& plan, const engine::Engine& engine, Rates& rates) {
  const store::Search::Found found = job.chain.search->found.get();
  if (found.seconds > 0) rates.bucket_lookup.add(found.seconds);
  store::Chain chain = extended(job.chain, found.entries);
  if (chain.covered() > job.chain.covered())
    job.chain.in_bucket = chain.in_bucket = chain.covered();

  const Position stored =
      resumable(chain, engine.shape(), length(job.tokens()) - 1, engine.context());
  if (stored <= plan.resume) return;
  const cache::Plan further{.resume = stored, .loaded = std::min(plan.known, stored)};
  if (beats_reading(entries_to_fetch(chain, engine.shape(), further), stored - plan.resume,
                    rates)) {
    job.chain = std::move(chain);
    job.chain.resumes_nearer = plan.resume;
  } else {
    forgive(rates.bucket_byte);
  }
}

// Of a restore from both homes, the bucket is charged with the time that the disk does not explain.
void measure(const Running& running, Rates& rates) {
  const std::size_t far = running.fetch->bytes_in_bucket();
  const auto near = static_cast<double>(running.fetch_bytes - far);
  const double seconds = running.fetching.seconds();
  if (far >= kMiB) {  // a smaller one measures only latency
    const double rest = std::max(0.0, seconds - (near * rates.fetched_byte.value()));
    rates.bucket_byte.add(rest / static_cast<double>(far));
  } else if (far == 0 && near >= kMiB) {
    rates.fetched_byte.add(seconds / near);
  }
}

// Or a store that is too slow to ever finish would be tried again and again.
void measure_unfinished(const Running& running, Rates& rates) {
  if (const std::optional<double> pace = running.fetch->pace()) rates.bucket_byte.add(*pace);
}

// A download is given up once reading its tokens would have been quicker.
std::chrono::steady_clock::time_point deadline_for(Position tokens, const Rates& rates) {
  constexpr double kUnknownToken = 0.01;  // seconds: a large model on a CPU
  const double token = rates.prompt_token.is_settled() ? rates.prompt_token.value() : kUnknownToken;
  const std::chrono::duration<double> patience(kPatienceSeconds + (tokens * token));
  return std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::milliseconds>(patience);
}

}  // namespace

void Roster::take_lookup(Job& job) {
  if (is_ready(job.lookup)) job.chain = job.lookup.get();
}

// A job's look-up is outdated by what this server has written since. And restores take turns, which
// bounds what is read ahead.
bool Roster::waits_for_disk(Job& job, const cache::Plan& plan) {
  const Persister* persister = keeper_.persister();
  if (persister != nullptr && job.may_reuse() && !job.lookup.valid() &&
      persister->has_written_more(job.tokens(), job.scope(), job.chain, plan.resume)) {
    job.lookup = disk_->find_later({job.tokens().begin(), job.tokens().end()}, job.scope());
    job.looking = {};
  }
  if (job.lookup.valid() && job.looking.seconds() < kPatienceSeconds) return looks_up_ = true;
  if (disk_ != nullptr && !job.chain.search && job.may_reuse() && !job.has_started()) {
    begin_search(job, plan, engine_, rates_, *disk_);
  }
  if (job.chain.search && job.chain.search->found.valid()) {
    if (is_ready(job.chain.search->found)) end_search(job, plan, engine_, rates_);
    return looks_up_ = true;  // `plan` is outdated either way
  }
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
      store::Fetch::Window{read_ahead(engine_), shape.span_bytes(kSpanTokens),
                           deadline_for(plan.resume - job.chain.resumes_nearer, rates_)});
}

void Roster::note_refusal(const Job& job, const cache::Plan& plan) {
  const Position stored =
      resumable(job.chain, engine_.shape(), length(job.tokens()) - 1, engine_.context());
  if (stored > plan.resume && job.may_reuse()) forgive(rates_.fetched_byte);
}

bool Roster::load_fetched() {
  bool loaded = false;
  for (auto next = running_.begin(); next != running_.end();) {
    Running& running = *next++;
    if (!running.fetch) continue;
    if (const auto fetched = running.fetch->take()) {
      load(running, *fetched);
      loaded = true;
    } else if (running.fetch->is_hopeless()) {
      give_up_download(running);
      loaded = true;
    }
  }
  return loaded;
}

void Roster::give_up_download(Running& running) {
  measure_unfinished(running, rates_);
  disk_->report_of_bucket("the store is too slow to beat reading");
  drop_bucket(running.job->chain);
  park(running);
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
    measure_unfinished(running, rates_);
    job.source.met_damage = true;
    drop_from(job.chain, *fetched.located);
    park(running);
    return;
  }
  if (!is_last) return;
  measure(running, rates_);
  running.fetch.reset();
  may_admit_ = true;
  start(running);
}

}  // namespace reprise::schedule
