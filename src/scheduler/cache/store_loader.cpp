// The queue's part in a restore from a store: look up, fetch, load.
#include <algorithm>
#include <cmath>

#include "scheduler/request_queue.h"
#include "storage/s3/bucket.h"

namespace reprise::scheduler {
namespace {

constexpr double kPatienceSeconds = 2;
constexpr int kMostFetchFaults = 6;  // one that may pass counts twice

cache::LookupResult found_in(Tier tier, const storage::Chain& chain) {
  cache::LookupResult found{tier, chain.covered(), {}, chain.other_branch, chain.as_of};
  for (const storage::Located& checkpoint : chain.checkpoints)
    found.checkpoints.push_back(checkpoint.to);
  return found;
}

// A new turn of a conversation that is here is mostly new to the bucket too.
bool is_worth_asking(Position prompt, Position resume, Position micro_batch) {
  constexpr Position kFew = 64;
  return prompt - resume > std::min(std::max(resume / 2, kFew), micro_batch);
}

}  // namespace

void RequestQueue::apply_lookup(RequestState& request) {
  Lookup& lookup = request.lookup;
  const auto enter = [&](Tier tier, const storage::Chain& chain) {
    controller_.tree().apply_lookup(request.tokens(), request.owner(), found_in(tier, chain));
    lookup.farthest = tier;
  };
  if (lookup.on_disk) enter(Tier::kDisk, *lookup.on_disk);
  if (!lookup.in_bucket.empty())
    enter(Tier::kBucket, extended(lookup.on_disk.value_or(storage::Chain()), lookup.in_bucket));
}

double RequestQueue::prefill_seconds(Position tokens) const {
  constexpr double kUnknownToken = 0.01;  // seconds: a large model on a CPU
  const double token = costs_.prompt_token.confirmed_value();
  return tokens * (token > 0 ? token : kUnknownToken);
}

void RequestQueue::ask_disk_again(RequestState& request) {
  Lookup& lookup = request.lookup;
  if (store_ == nullptr || lookup.on_disk || !request.may_reuse()) return;
  lookup.asked = costs_.start();
  if (!waits_for_disk(request, 0)) return;
  lookup.again =
      store_->find_async({request.tokens().begin(), request.tokens().end()}, request.scope());
}

// The disk gets as long as the prefill that it could spare, counted from when it fell behind. So a
// request takes at most about twice the better choice, and a disk that hangs soon delays nobody.
bool RequestQueue::waits_for_disk(RequestState& request, Position resume) {
  const Lookup& lookup = request.lookup;
  const double timeout = prefill_seconds(length(request.tokens()) - resume) +
                         (lookup.faults > 0 ? kPatienceSeconds : 0);
  const double behind = std::max(store_->seconds_behind(), lookup.asked.seconds());
  if (behind < timeout) return true;
  request.source.went_without_store |= behind >= kPatienceSeconds && std::isfinite(behind);
  return false;
}

bool RequestQueue::waits_for_lookup(RequestState& request) {
  Lookup& lookup = request.lookup;
  const bool disk_has_answered = is_ready(lookup.again);
  const bool bucket_has_answered = is_ready(lookup.search);
  if (disk_has_answered) {
    storage::Chain chain = lookup.again.get();
    if (!lookup.on_disk) store_->touch(request.tokens(), request.owner().tenant, chain);
    lookup.on_disk = std::move(chain);
  }
  if (bucket_has_answered) lookup.in_bucket = lookup.search.get();
  if (disk_has_answered || bucket_has_answered) apply_lookup(request);
  const bool waits =
      lookup.search.valid() ||
      (lookup.again.valid() && waits_for_disk(request, allocator_.plan(demand(&request)).resume));
  looks_up_ |= waits;
  return waits;
}

// Restores take turns, which bounds what is read ahead.
bool RequestQueue::waits_for_store(RequestState& request, const cache::Plan& plan) {
  Lookup& lookup = request.lookup;
  if (store_ != nullptr && store_->bucket() != nullptr && request.may_reuse() &&
      !request.has_started() && !std::exchange(lookup.has_searched, true) &&
      is_worth_asking(length(request.tokens()), plan.resume, engine_.micro_batch())) {
    const Position covered = lookup.on_disk ? lookup.on_disk->covered() : 0;
    lookup.search = store_->search_bucket(request.tokens(), request.scope(), covered, plan.resume);
    return looks_up_ = true;
  }
  return plan.fetches() && is_fetching();
}

bool RequestQueue::is_fetching() const {
  return std::ranges::any_of(running_,
                             [](const RunningRequest& one) { return one.fetch.has_value(); });
}

// It is given up once prefill would have been quicker.
void RequestQueue::begin_fetch(RunningRequest& running, const cache::Plan& plan) {
  const RequestState& request = *running.request;
  const StateShape& shape = engine_.shape();
  const bool downloads = plan.tier == Tier::kBucket;
  const Position tokens = plan.resume - plan.loaded;
  const std::chrono::duration<double> timeout(kPatienceSeconds + prefill_seconds(tokens));
  storage::Prefetch::Find find = [entries = request.imported] { return entries; };
  if (request.imported.empty()) {
    find = store_->finder(request.tokens(), request.scope(),
                          downloads ? request.lookup.in_bucket : std::vector<storage::Located>(),
                          plan.loaded, plan.resume, shape);
  }
  const storage::Prefetch::Options options{
      controller_.fetch_window(), shape.span_bytes(kSpanTokens), downloads,
      std::chrono::steady_clock::now() + ceil<std::chrono::milliseconds>(timeout), options_.wake};
  running.fetch = {.prefetch = std::make_unique<storage::Prefetch>(
                       std::move(find), request.tokens(), controller_.pool(), options),
                   .tier = plan.tier,
                   .watch = costs_.start(),
                   .timeout = timeout.count(),
                   .bytes = (shape.token_bytes * tokens) + shape.checkpoint_bytes_at(plan.resume)};
}

// Time that is spent is spent: a late restore goes on while its rest, at the pace so far, still
// beats prefill.
bool RunningRequest::Fetch::is_too_slow() const {
  constexpr double kDiskGrace = 8;  // seconds: it may be spinning up, or writing
  const double seconds = watch.seconds();
  const auto done = static_cast<double>(bytes_loaded);
  const bool rest_is_slower = seconds * (static_cast<double>(bytes) - done) > timeout * done;
  return seconds - (rest_is_slower ? 0 : last_loaded) > timeout + kDiskGrace;
}

bool RequestQueue::load_fetched() {
  const auto running =
      std::ranges::find_if(running_, [](auto& one) { return one.fetch.has_value(); });
  if (running == running_.end()) return false;
  const RunningRequest::Fetch& fetch = running->fetch.value();
  if (const auto fetched = fetch.prefetch->take()) {
    load(*running, *fetched);
  } else if (fetch.is_too_slow() && running->request->imported.empty()) {
    running->request->lookup.faults = kMostFetchFaults;
    fail_fetch(*running, nullptr, storage::Fault(Error::failed("it is too slow to beat prefill")));
  } else {
    return false;
  }
  return true;
}

void RequestQueue::load(RunningRequest& running, const storage::Prefetch::Result& fetched) {
  if (fetched.fault) {
    fail_fetch(running, fetched.located, *fetched.fault);
    return;
  }
  RequestState& request = *running.request;
  const storage::Located& entry = *fetched.located;
  const Position cells =
      engine_.shape().has_spans()
          ? entry.to - entry.entry.from
          : (fetched.is_last && engine_.uses_cells() ? running.last_checkpoint : 0);
  while (engine_.cells().free() < cells && allocator_.evict_idle()) {
  }
  // A server with a larger context may have written the span, or replies have grown meanwhile.
  const bool is_too_long = engine_.shape().has_spans() && entry.to > engine_.context();
  if (is_too_long) request.lookup = {.has_searched = true};
  if (is_too_long || (engine_.cells().free() < cells && running_.size() > 1)) {
    preempt(running);
    return;
  }
  options_.note_loaded(fetched.producers);
  try {
    controller_.load_fetched(running.sequence, request.tokens(), running.last_checkpoint, fetched);
  } catch (const std::exception& error) {
    // libllama does not say whose fault a refusal is. One that repeats is the entry's.
    storage::Fault fault(error);
    fault.is_in_entry |= std::exchange(request.lookup.refused, entry.file) == entry.file;
    fail_fetch(running, &entry, fault);
    return;
  }
  RunningRequest::Fetch& fetch = running.fetch.value();
  fetch.last_loaded = fetch.watch.seconds();
  if (entry.is_in_bucket() == (fetch.tier == Tier::kBucket))
    fetch.bytes_loaded += fetched.payload.size;
  if (!fetched.is_last) return;
  if (fetch.bytes_loaded >= kMiB) {  // a smaller one measures only latency
    (fetch.tier == Tier::kDisk ? costs_.disk_byte : costs_.bucket_byte)
        .add(fetch.watch.seconds() / static_cast<double>(fetch.bytes));
  }
  end_fetch(running);
  may_admit_ = true;
  start(running);
}

// The request goes back to the queue, and asks the disk again behind the entry's removal.
void RequestQueue::fail_fetch(RunningRequest& running, const storage::Located* entry,
                              const storage::Fault& fault) {
  RequestState& request = *running.request;
  if (!request.imported.empty()) {
    retire(running)->output()->fail(Error::invalid("filename", "cannot be restored: " + fault.why));
    return;
  }
  if (entry != nullptr) store_->discard(*entry, fault);
  if (entry == nullptr && !fault.is_in_entry) store_->report("cannot restore: " + fault.why);
  const bool is_outage = !fault.is_in_entry && (entry == nullptr || entry->is_in_bucket());
  request.source.went_without_store |= is_outage;
  request.source.met_damage |= entry != nullptr && !is_outage;
  Lookup& lookup = request.lookup;
  if (entry != nullptr && entry->is_in_bucket()) {
    std::erase_if(lookup.in_bucket, [&](const storage::Located& one) {
      return !fault.is_in_entry || one.file == entry->file;
    });
    // Or a store that is too slow to ever finish would be tried again and again.
    const RunningRequest::Fetch& fetch = running.fetch.value();
    if (fetch.watch.seconds() > fetch.timeout / 2)
      costs_.bucket_byte.add(2 * fetch.watch.seconds() / static_cast<double>(fetch.bytes));
  }
  lookup.farthest = Tier::kRam;
  lookup.faults += fault.is_in_entry ? 1 : 2;
  if (lookup.faults < kMostFetchFaults) {
    lookup.again = store_->find_after_writes({request.tokens().begin(), request.tokens().end()},
                                             request.scope());
    lookup.asked = costs_.start();
  }
  preempt(running);
}

void RequestQueue::end_fetch(RunningRequest& running) {
  if (running.fetch) disposal_.submit([prefetch = std::move(running.fetch->prefetch)] {});
  running.fetch.reset();
}

}  // namespace reprise::scheduler
