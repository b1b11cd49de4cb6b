// The queue's part in a restore from a slower home: look up, fetch, load.
#include <algorithm>
#include <exception>
#include <utility>

#include "scheduler/cache/fetch_plan.h"
#include "scheduler/cache/transit.h"
#include "scheduler/request_queue.h"
#include "storage/s3/bucket.h"

namespace reprise::scheduler {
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

void begin_search(RequestState& request, const cache::Plan& plan, const engine::Engine& engine,
                  CostModel& costs, storage::Disk& disk) {
  const Position prompt = length(request.tokens());
  if (!disk.has_bucket() || !is_worth_asking(prompt, plan.resume, engine.micro_batch())) return;
  if (costs.bucket_lookup.is_settled() && costs.prompt_token.is_settled() &&
      costs.bucket_lookup.value() > (prompt - plan.resume) * costs.prompt_token.value()) {
    forgive(costs.bucket_lookup);
    request.chain.search = std::make_shared<storage::Search>();
    return;
  }
  request.chain.search =
      disk.search_bucket(request.tokens(), request.scope(), request.chain.covered(), plan.resume);
}

// The bucket's entries join the chain only if they beat reading on from `plan`, which has none.
void end_search(RequestState& request, const cache::Plan& plan, const engine::Engine& engine,
                CostModel& costs) {
  const storage::Search::Found found = request.chain.search->found.get();
  if (found.seconds > 0) costs.bucket_lookup.add(found.seconds);
  storage::Chain chain = extended(request.chain, found.entries);
  if (chain.covered() > request.chain.covered())
    request.chain.in_bucket = chain.in_bucket = chain.covered();

  const Position stored =
      resumable(chain, engine.shape(), length(request.tokens()) - 1, engine.context());
  if (stored <= plan.resume) return;
  const cache::Plan further{.resume = stored, .loaded = std::min(plan.known, stored)};
  if (beats_reading(entries_to_fetch(chain, engine.shape(), further), stored - plan.resume,
                    costs)) {
    request.chain = std::move(chain);
    request.chain.resumes_nearer = plan.resume;
  } else {
    forgive(costs.bucket_byte);
  }
}

// Of a restore from both homes, the bucket is charged with the time that the disk does not explain.
void measure(const Running& running, CostModel& costs) {
  const std::size_t far = running.fetch->bytes_in_bucket();
  const auto near = static_cast<double>(running.fetch_bytes - far);
  const double seconds = running.fetching.seconds();
  if (far >= kMiB) {  // a smaller one measures only latency
    const double rest = std::max(0.0, seconds - (near * costs.fetched_byte.value()));
    costs.bucket_byte.add(rest / static_cast<double>(far));
  } else if (far == 0 && near >= kMiB) {
    costs.fetched_byte.add(seconds / near);
  }
}

// Or a store that is too slow to ever finish would be tried again and again.
void measure_unfinished(const Running& running, CostModel& costs) {
  if (const std::optional<double> pace = running.fetch->pace()) costs.bucket_byte.add(*pace);
}

// A download is given up once reading its tokens would have been quicker.
std::chrono::steady_clock::time_point deadline_for(Position tokens, const CostModel& costs) {
  constexpr double kUnknownToken = 0.01;  // seconds: a large model on a CPU
  const double token = costs.prompt_token.is_settled() ? costs.prompt_token.value() : kUnknownToken;
  const std::chrono::duration<double> patience(kPatienceSeconds + (tokens * token));
  return std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::milliseconds>(patience);
}

}  // namespace

void RequestQueue::take_lookup(RequestState& request) {
  if (is_ready(request.lookup)) request.chain = request.lookup.get();
}

// A request's look-up is outdated by what this server has written since. And restores take turns,
// which bounds what is read ahead.
bool RequestQueue::waits_for_disk(RequestState& request, const cache::Plan& plan) {
  const WriteBack* write_back = controller_.write_back();
  if (write_back != nullptr && request.may_reuse() && !request.lookup.valid() &&
      write_back->has_written_more(request.tokens(), request.scope(), request.chain, plan.resume)) {
    request.lookup =
        disk_->find_later({request.tokens().begin(), request.tokens().end()}, request.scope());
    request.looking = {};
  }
  if (request.lookup.valid() && request.looking.seconds() < kPatienceSeconds)
    return looks_up_ = true;
  if (disk_ != nullptr && !request.chain.search && request.may_reuse() && !request.has_started()) {
    begin_search(request, plan, engine_, costs_, *disk_);
  }
  if (request.chain.search && request.chain.search->found.valid()) {
    if (is_ready(request.chain.search->found)) end_search(request, plan, engine_, costs_);
    return looks_up_ = true;  // `plan` is outdated either way
  }
  return plan.fetches && is_fetching();
}

bool RequestQueue::is_fetching() const {
  return std::ranges::any_of(running_, [](const Running& one) { return one.fetch != nullptr; });
}

void RequestQueue::begin_fetch(Running& running, const cache::Plan& plan) {
  const RequestState& request = *running.request;
  const StateShape& shape = engine_.shape();
  std::vector<storage::Located> entries =
      request.imported.empty() ? entries_to_fetch(request.chain, shape, plan) : request.imported;
  running.fetch_bytes = total_bytes(entries);
  running.fetch = std::make_unique<storage::Prefetch>(
      std::move(entries), request.tokens(), controller_.pool(),
      storage::Prefetch::Window{read_ahead(engine_), shape.span_bytes(kSpanTokens),
                                deadline_for(plan.resume - request.chain.resumes_nearer, costs_)});
}

void RequestQueue::note_refusal(const RequestState& request, const cache::Plan& plan) {
  const Position stored =
      resumable(request.chain, engine_.shape(), length(request.tokens()) - 1, engine_.context());
  if (stored > plan.resume && request.may_reuse()) forgive(costs_.fetched_byte);
}

bool RequestQueue::load_fetched() {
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

void RequestQueue::give_up_download(Running& running) {
  measure_unfinished(running, costs_);
  disk_->report_of_bucket("the store is too slow to beat reading");
  drop_bucket(running.request->chain);
  preempt(running);
}

void RequestQueue::load(Running& running, const storage::Prefetch::Result& fetched) {
  RequestState& request = *running.request;
  const bool is_last = running.fetch->is_done();
  const Position cells = engine_.shape().has_spans()
                             ? fetched.located->to - fetched.located->entry.from
                             : (is_last && engine_.uses_cells() ? running.last_checkpoint : 0);
  while (engine_.cells().free() < cells && allocator_.evict_idle()) {
  }
  if (engine_.cells().free() < cells && running_.size() > 1) {  // replies have grown meanwhile
    preempt(running);
    return;
  }
  try {
    if (fetched.fault) throw Error::failed(*fetched.fault);
    controller_.load_fetched(running.sequence, request.tokens(), running.last_checkpoint, fetched,
                             is_last);
  } catch (const std::exception& error) {
    if (!request.imported.empty()) {
      retire(running)->output()->fail(
          Error::invalid("filename", std::string("cannot be restored: ") + error.what()));
      return;
    }
    disk_->discard(*fetched.located, error.what());
    measure_unfinished(running, costs_);
    request.source.met_damage = true;
    drop_from(request.chain, *fetched.located);
    preempt(running);
    return;
  }
  if (!is_last) return;
  measure(running, costs_);
  running.fetch.reset();
  may_admit_ = true;
  start(running);
}

}  // namespace reprise::scheduler
