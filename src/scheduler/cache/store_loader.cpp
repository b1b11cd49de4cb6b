#include "scheduler/cache/store_loader.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "storage/s3/bucket.h"

namespace reprise::scheduler {
namespace {

// A request waits at least this long for a store, however little prefill the store could save.
constexpr double kLeastStoreSeconds = 2;
// A request stops using the stores at this many faults. A fault that is not in the entry counts
// twice, because nothing is removed for it and so it is likely to repeat.
constexpr int kMostFetchFaults = 6;

cache::LookupResult lookup_result(Tier tier, const storage::Chain& chain) {
  cache::LookupResult found{tier, chain.covered(), {}, chain.other_branch, chain.as_of};
  for (const storage::Located& checkpoint : chain.checkpoints)
    found.checkpoints.push_back(checkpoint.to);
  return found;
}

// The next turn of a conversation that this server has is seldom in the bucket. So a search is made
// only if the prefill is over half of what is reused, or over a micro-batch.
bool is_worth_searching(Position prompt, Position resume, Position micro_batch) {
  constexpr Position kFewTokens = 64;  // these are prefilled sooner than the bucket answers
  return prompt - resume > std::min(std::max(resume / 2, kFewTokens), micro_batch);
}

// The tokens of a request that only holds end with a dummy, which no stored entry may be matched
// to.
Tokens tokens_to_look_up(const RequestState& request) {
  const TokenView tokens = request.only_holds() ? request.prompt() : request.tokens();
  return {tokens.begin(), tokens.end()};
}

}  // namespace

// The time already spent is lost either way, so only the rest of the fetch is compared with the
// prefill. A late fetch goes on while its remainder, at the pace so far, is still quicker than the
// prefill, and while entries keep arriving.
bool FetchProgress::is_too_slow() const {
  constexpr double kDiskGrace = 8;  // seconds: the disk may be spinning up, or writing
  const double seconds = watch.seconds();
  const auto done = static_cast<double>(bytes_loaded);
  const bool rest_is_slower = seconds * (static_cast<double>(bytes) - done) > timeout * done;
  return seconds - (rest_is_slower ? 0 : last_loaded) > timeout + kDiskGrace;
}

StoreLoader::StoreLoader(const engine::Engine& engine, CacheController& controller,
                         SequenceAllocator& allocator, CostModel& costs,
                         storage::TieredStore* store, Callbacks callbacks)
    : engine_(engine),
      controller_(controller),
      allocator_(allocator),
      costs_(costs),
      store_(store),
      callbacks_(std::move(callbacks)) {}

// A stalled disk is not asked, so that look-ups do not pile up in its queue.
void StoreLoader::start_lookup(storage::TieredStore* store, RequestState& request) {
  if (store != nullptr && store->seconds_behind() < kLeastStoreSeconds) ask_disk(*store, request);
}

void StoreLoader::wait_for_disk(const RequestState& request) {
  const std::future<storage::Chain>& answer = request.lookup.disk_answer;
  if (answer.valid()) answer.wait_for(std::chrono::duration<double>(kLeastStoreSeconds));
}

void StoreLoader::ask_disk(storage::TieredStore& store, RequestState& request) {
  Lookup& lookup = request.lookup;
  if (!std::exchange(lookup.has_asked_disk, true))
    lookup.index_damages_before = store.index_damages();
  lookup.disk_answer = store.find_async(tokens_to_look_up(request), request.scope());
}

// A slot action does not count as a use of the stored entries. A use can start an upload to the
// bucket, and the action may be erasing that very conversation.
void StoreLoader::note_arrival(RequestState& request) const {
  request.lookup.since_asked = costs_.start();
  request.lookup.counts_as_use = !request.only_holds();
}

void StoreLoader::look_up_after_writes(RequestState& request) {
  if (store_ == nullptr) return;
  Lookup& lookup = request.lookup;
  lookup.has_asked_disk = true;
  lookup.index_damages_before.reset();
  lookup.disk_answer = store_->find_after_writes(tokens_to_look_up(request), request.scope());
  lookup.since_asked = costs_.start();
}

bool StoreLoader::take_answers(RequestState& request) {
  Lookup& lookup = request.lookup;
  const bool disk_has_answered = is_ready(lookup.disk_answer);
  const bool bucket_has_answered = is_ready(lookup.bucket_answer);
  if (!disk_has_answered && !bucket_has_answered) return false;
  if (disk_has_answered) take_disk_answer(request);
  if (bucket_has_answered) lookup.in_bucket = lookup.bucket_answer.get();

  const auto tell_tree = [&](Tier tier, const storage::Chain& chain) {
    controller_.tree().apply_lookup(request.tokens(), request.owner(), lookup_result(tier, chain));
    lookup.farthest = tier;
  };
  if (lookup.on_disk) tell_tree(Tier::kDisk, *lookup.on_disk);
  if (!lookup.in_bucket.empty())
    tell_tree(Tier::kBucket, extended(lookup.on_disk.value_or(storage::Chain()), lookup.in_bucket));
  return true;
}

// If the index was found damaged during the first look-up, the answer may lack entries. The
// question is then asked once more, and the store rebuilds the index first.
void StoreLoader::take_disk_answer(RequestState& request) {
  Lookup& lookup = request.lookup;
  storage::Chain chain = lookup.disk_answer.get();
  const std::optional<int> before = std::exchange(lookup.index_damages_before, std::nullopt);
  if (before && *before != store_->index_damages()) return ask_disk(*store_, request);
  if (std::exchange(lookup.counts_as_use, false))
    store_->touch(request.tokens(), request.owner().tenant, chain);
  lookup.on_disk = std::move(chain);
}

// A queued request still takes an answer that comes after its timeout.
bool StoreLoader::continue_lookup(RequestState& request) {
  const bool has_news = take_answers(request);
  if (request.phase() != Phase::kLookingUp) return has_news;
  if (request.lookup.bucket_answer.valid() || continue_disk_lookup(request)) {
    request.wait_for(WaitReason::kStore);
    return false;
  }
  request.enter(Phase::kQueued);
  return true;
}

// Asks the disk if that has not been done yet. Returns whether to keep waiting for its answer.
//
// The timeout counts from when the disk fell behind, which may be before this request arrived. So a
// disk that hangs delays only the first few requests.
bool StoreLoader::continue_disk_lookup(RequestState& request) {
  Lookup& lookup = request.lookup;
  if (store_ == nullptr || (lookup.has_asked_disk && !lookup.disk_answer.valid())) return false;
  const double behind = store_->seconds_behind();
  const std::chrono::duration<double> waited(lookup.since_asked.seconds());
  // The store cannot answer while it hashes new weights, and only a long prompt gains by waiting.
  if (std::isinf(behind)) return waited < storage::root_timeout_for(request.tokens().size());

  const double late = lookup.has_asked_disk ? std::max(behind, waited.count()) : behind;
  if (late >= kLeastStoreSeconds && late >= disk_timeout(request)) {
    request.source.went_without_store |= request.may_reuse();
    if (lookup.has_asked_disk) store_->report("the disk is slow to answer");
    return false;
  }
  if (!lookup.has_asked_disk) {
    ask_disk(*store_, request);
    lookup.since_asked = costs_.start();
  }
  return true;
}

// The disk gets as long as the prefill that it could save. So a request takes at most about twice
// as long as the better of waiting and prefilling.
double StoreLoader::disk_timeout(const RequestState& request) const {
  if (!request.may_reuse()) return 0;
  const Position resume = allocator_.plan(demand_of(request)).resume;
  const double for_repair = request.lookup.fetch_faults > 0 ? kLeastStoreSeconds : 0;
  return prefill_seconds(length(request.tokens()) - resume) + for_repair;
}

double StoreLoader::prefill_seconds(Position tokens) const {
  constexpr double kUnmeasuredToken = 0.01;  // seconds: a large model on a CPU
  const double token = costs_.token_seconds.confirmed_value();
  return tokens * (token > 0 ? token : kUnmeasuredToken);
}

void StoreLoader::search_bucket(RequestState& request, const cache::Plan& plan) {
  Lookup& lookup = request.lookup;
  if (store_ == nullptr || store_->bucket() == nullptr || !request.may_reuse() ||
      request.has_started() || std::exchange(lookup.has_asked_bucket, true) ||
      !is_worth_searching(length(request.tokens()), plan.resume, engine_.micro_batch())) {
    return;
  }
  const Position covered = lookup.on_disk ? lookup.on_disk->covered() : 0;
  lookup.bucket_answer =
      store_->search_bucket(request.tokens(), request.scope(), covered, plan.resume);
  if (!lookup.bucket_answer.valid()) return;
  request.enter(Phase::kLookingUp);
  request.wait_for(WaitReason::kStore);
}

// A tier that is never used is never measured again. So each skip adds a sample of half the cost,
// and after a few skips the tier gets another try.
void StoreLoader::note_skipped(Tier tier) {
  Estimate& byte_seconds = tier == Tier::kDisk ? costs_.disk_byte : costs_.bucket_byte;
  byte_seconds.add(byte_seconds.value() / 2);
}

void StoreLoader::begin_fetch(RunningRequest& running, const cache::Plan& plan) {
  const RequestState& request = *running.request;
  const StateShape& shape = engine_.shape();
  const bool downloads = plan.tier == Tier::kBucket;
  const Position tokens = plan.resume - plan.loaded;
  const std::chrono::duration<double> timeout(kLeastStoreSeconds + prefill_seconds(tokens));
  storage::Prefetch::Find find = [entries = request.imported] { return entries; };
  if (request.imported.empty()) {
    find = store_->finder(request.tokens(), request.scope(),
                          downloads ? request.lookup.in_bucket : std::vector<storage::Located>(),
                          plan.loaded, plan.resume, shape);
  }
  const storage::Prefetch::Options options{
      controller_.fetch_window(), shape.span_bytes(kSpanTokens), downloads,
      std::chrono::steady_clock::now() + ceil<std::chrono::milliseconds>(timeout), callbacks_.wake};
  fetches_.push_back({.running = &running,
                      .reader = std::make_unique<storage::Prefetch>(
                          std::move(find), request.tokens(), controller_.pool(), options),
                      .tier = plan.tier,
                      .resume = plan.resume,
                      .progress = {.watch = costs_.start(),
                                   .timeout = timeout.count(),
                                   .bytes = (shape.token_bytes * tokens) +
                                            shape.checkpoint_bytes_at(plan.resume)}});
}

// A slot file is never given up for being slow, because its caller asked for exactly that file.
StoreLoader::FetchStep StoreLoader::load_next() {
  if (fetches_.empty()) return {};
  Fetch& fetch = fetches_.front();
  if (const auto fetched = fetch.reader->take()) return load(fetch, *fetched);
  RequestState& request = *fetch.running->request;
  if (!fetch.progress.is_too_slow() || !request.imported.empty()) return {};
  request.lookup.fetch_faults = kMostFetchFaults;
  return fail(fetch, nullptr, storage::Fault(Error::failed("it is too slow to beat prefill")));
}

StoreLoader::FetchStep StoreLoader::load(Fetch& fetch, const storage::Prefetch::Result& fetched) {
  if (fetched.fault) return fail(fetch, fetched.located, *fetched.fault);
  RunningRequest& running = *fetch.running;
  RequestState& request = *running.request;
  const storage::Located& entry = *fetched.located;
  const bool has_spans = engine_.shape().has_spans();

  // A server with a larger context may have written a span that can never fit here.
  const bool is_too_long = has_spans && entry.to > engine_.context();
  // Without spans, the checkpoint is the whole sequence and brings all its cells at once.
  const Position checkpoint_cells = fetched.is_last && engine_.uses_cells() ? fetch.resume : 0;
  const Position cells = has_spans ? entry.to - entry.entry.from : checkpoint_cells;
  while (engine_.cells().free() < cells && allocator_.evict_idle()) {
  }
  // Running replies may have taken the cells that were free at admission.
  const bool others_run = std::ssize(allocator_.idle()) + 1 < engine_.sequences();
  if (is_too_long) request.lookup.stop_using_stores();
  if (is_too_long || (engine_.cells().free() < cells && others_run))
    return {FetchStep::Result::kRequeue, &running};

  callbacks_.note_loaded(fetched.producers);
  try {
    controller_.load_fetched(running.sequence, request.tokens(), fetch.resume, fetched);
  } catch (const std::exception& error) {
    // libllama does not say why it refuses state. An entry that it refuses twice gets the blame.
    storage::Fault fault(error);
    fault.is_in_entry |= std::exchange(request.lookup.refused, entry.file) == entry.file;
    return fail(fetch, &entry, fault);
  }
  FetchProgress& progress = fetch.progress;
  progress.last_loaded = progress.watch.seconds();
  // A download may take some entries from the disk, which say nothing about the bucket's pace.
  if (entry.is_in_bucket() == (fetch.tier == Tier::kBucket))
    progress.bytes_loaded += fetched.payload.size;
  if (!fetched.is_last) return {FetchStep::Result::kLoadedEntry, &running};

  if (progress.bytes_loaded >= kMiB) {  // a smaller fetch measures only latency
    (fetch.tier == Tier::kDisk ? costs_.disk_byte : costs_.bucket_byte)
        .add(progress.watch.seconds() / static_cast<double>(progress.bytes));
  }
  end_fetch(running);
  return {FetchStep::Result::kRestored, &running};
}

// `entry` is null if the fault belongs to no single entry. The new look-up waits for the queued
// writes, so it no longer finds an entry that is discarded here.
StoreLoader::FetchStep StoreLoader::fail(const Fetch& fetch, const storage::Located* entry,
                                         const storage::Fault& fault) {
  RequestState& request = *fetch.running->request;
  if (!request.imported.empty()) {
    return {FetchStep::Result::kFailed, fetch.running,
            Error::invalid("filename", "cannot be restored: " + fault.why)};
  }
  if (entry != nullptr) store_->discard(*entry, fault);
  if (entry == nullptr && !fault.is_in_entry) store_->report("cannot restore: " + fault.why);
  const bool is_outage = !fault.is_in_entry && (entry == nullptr || entry->is_in_bucket());
  request.source.went_without_store |= is_outage;
  request.source.met_damage |= entry != nullptr && !is_outage;

  Lookup& lookup = request.lookup;
  if (entry != nullptr && entry->is_in_bucket()) {
    // A damaged entry rules out only itself, and an outage rules out the whole bucket.
    std::erase_if(lookup.in_bucket, [&](const storage::Located& one) {
      return !fault.is_in_entry || one.file == entry->file;
    });
    // A slow failure counts as a measurement. Otherwise a bucket that is too slow ever to finish a
    // fetch would never be measured, and every request would try it.
    const FetchProgress& progress = fetch.progress;
    if (progress.watch.seconds() > progress.timeout / 2)
      costs_.bucket_byte.add(2 * progress.watch.seconds() / static_cast<double>(progress.bytes));
  }
  lookup.farthest = Tier::kRam;
  lookup.fetch_faults += fault.is_in_entry ? 1 : 2;
  if (lookup.fetch_faults >= kMostFetchFaults) return {FetchStep::Result::kRequeue, fetch.running};
  look_up_after_writes(request);
  return {FetchStep::Result::kLookUpAgain, fetch.running};
}

void StoreLoader::end_fetch(const RunningRequest& running) {
  const auto fetch = std::ranges::find(fetches_, &running, &Fetch::running);
  if (fetch == fetches_.end()) return;
  disposal_.submit([reader = std::move(fetch->reader)] {});
  fetches_.erase(fetch);
}

}  // namespace reprise::scheduler
