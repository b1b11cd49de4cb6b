#include "storage/tiered_store.h"

#include <spdlog/spdlog.h>

#include "storage/s3/uploader.h"

namespace reprise::storage {
namespace {

using std::chrono::steady_clock;

// How long a look-up retries while another server is changing the index.
constexpr double kBusySeconds = 60;
// Stands for "wait as long as it takes".
constexpr std::chrono::hours kNoTimeout{1};
// How long a caller waits for a new snapshot before it gets the previous one. A scope's first
// snapshot is waited for longer, because the caller would otherwise take the disk for empty.
constexpr std::chrono::milliseconds kSnapshotWait{25};
constexpr std::chrono::milliseconds kFirstSnapshotWait{1000};

}  // namespace

TieredStore::TieredStore(const FolderOptions& options, ModelFingerprint& fingerprint,
                         const std::optional<BucketOptions>& bucket,
                         const std::function<void()>& on_done)
    : fingerprint_(fingerprint),
      worker_(options, on_done),
      clear_watch_(options.path, options.model),
      bucket_(bucket ? std::make_unique<Bucket>(*bucket, on_done) : nullptr),
      uploader_(make_uploader()),
      notes_(worker_, bucket_.get(), uploader_.get()),
      old_engines_(worker_),
      eraser_(worker_, fingerprint, old_engines_, bucket_.get(), uploader_.get()) {
  const bool is_open = worker_.attempt([this] { worker_.folder().open(); });
  const std::size_t budget = is_open ? folder().budget() : options.budget.value_or(0);
  spdlog::info("disk cache: {}, {}; its files reveal your prompts (--cache-disk 0 turns it off)",
               options.path.string(),
               budget > 0 ? fmt::format("up to {:.0f} MiB", in_mib(budget)) : "not open yet");
  if (bucket)
    spdlog::info("shared cache: {}; whoever can read it can read your prompts", bucket->url);
  worker_.queue(0, [this] {
    start();
    return true;
  });
}

// The threads use the other members, so they must end first. The writer and the uploader queue work
// for each other. So the writer's queue is emptied first, then the uploader stops, and then the
// writer finishes the discards that the uploader has added meanwhile.
TieredStore::~TieredStore() {
  begin_shutdown();
  wait_for_queue(0, kNoTimeout);
  if (uploader_) uploader_->stop();
  worker_.join();
}

std::unique_ptr<Uploader> TieredStore::make_uploader() {
  if (!bucket_) return nullptr;
  return std::make_unique<Uploader>(
      *bucket_, Uploader::FolderAccess{std::bind_front(&FolderLookup::find, &folder().lookup()),
                                       std::bind_front(&TieredStore::discard, this)});
}

// The writer's first task. An empty index may have been lost, so it is repaired before any look-up
// is answered. An index with entries is repaired afterwards, so that a start does not wait for it.
void TieredStore::start() {
  const auto repair = [this] {
    worker_.attempt([this] { worker_.folder().repair(); });
    worker_.rebuild_index_if_damaged();
  };
  const bool has_entries = worker_.query_index([](Index& index) { return !index.is_empty(); });
  if (!has_entries) repair();

  // New notes are written last, because a write waits for the repair and for other servers.
  std::vector<std::pair<Key, std::string>> new_notes;
  const HashMemory hashes{
      .get =
          [this](Key name) {
            std::optional<std::string> hash = notes_.get_shared(name);
            worker_.set_hashing(!hash);
            return hash;
          },
      .put = [&](Key name, const std::string& hash) { new_notes.emplace_back(name, hash); }};
  std::optional<Key> root;
  worker_.attempt([&] {
    root = fingerprint_.roots(hashes).exact;
    notes_.load_token_seconds(*root);
    old_engines_.discover(fingerprint_);
    new_notes.emplace_back(fingerprint_.engine(), fingerprint_.engine().hex());
  });
  worker_.finish_start(root);

  if (has_entries) repair();
  for (const auto& [name, value] : new_notes) worker_.folder().put_shared_note(name, value);
}

// Blocks on the disk without a timeout, so it runs on a thread of the worker or of a Prefetch.
Chain TieredStore::look_up(TokenView tokens, Scope scope) {
  const std::uint64_t as_of = last_write_ended_;
  Chain chain;
  const auto find_when_not_busy = [&] {
    for (const Stopwatch watch;;) {
      try {
        chain = worker_.folder().lookup().find(root_of(scope), tokens);
        chain.outdated = old_engines_.covered(tokens, scope);
        return;
      } catch (const BusyIndex&) {
        if (folder().is_shutting_down() || watch.seconds() > kBusySeconds) throw;
      }
    }
  };
  if (worker_.has_root() && folder().budget() > 0) worker_.attempt(find_when_not_busy);
  chain.as_of = as_of;
  return chain;
}

// With a damaged index the look-up goes to the writer, which rebuilds the index first.
std::future<Chain> TieredStore::find_async(Tokens tokens, Scope scope) {
  if (worker_.is_index_damaged()) return find_after_writes(std::move(tokens), scope);
  return worker_.read([this, scope, tokens = std::move(tokens)] {
    worker_.wait_for_root(kNoTimeout);
    return look_up(tokens, scope);
  });
}

std::future<Chain> TieredStore::find_after_writes(Tokens tokens, Scope scope) {
  return worker_.queue(
      0, [this, scope, tokens = std::move(tokens)] { return look_up(tokens, scope); });
}

std::future<std::vector<Located>> TieredStore::search_bucket(TokenView tokens, Scope scope,
                                                             Position covered, Position resume) {
  if (!worker_.has_root()) return {};
  // A span that crosses `covered` may start up to kSpanTokens before it, and a checkpoint is of use
  // anywhere after `resume`.
  const Position since = std::max(0, std::min(resume, covered - kSpanTokens));
  return bucket_->search({root_of(scope), copy_of(tokens), since, covered});
}

// An entry that the disk lacks may still be in the writer's queue, so the second look-up waits.
Prefetch::Find TieredStore::finder(TokenView tokens, Scope scope, std::vector<Located> in_bucket,
                                   Position from, Position resume, const StateShape& shape) {
  return [=, this, tokens = copy_of(tokens), in_bucket = std::move(in_bucket)] {
    const auto entries_with = [&](Chain on_disk) {
      return extended(std::move(on_disk), in_bucket).between(from, resume, shape);
    };
    std::vector<Located> entries = entries_with(look_up(tokens, scope));
    if (entries.empty()) entries = entries_with(find_after_writes(tokens, scope).get());
    if (entries.empty()) throw BadEntry(kMissing);
    return entries;
  };
}

// The path is offered to the uploader too, since the bucket may have expired it or never had it.
void TieredStore::touch(TokenView tokens, Scope tenant, Chain chain) {
  if (uploader_ && !chain.spans.empty())
    uploader_->add(chain.spans.front().entry.root, copy_of(tokens.first(chain.covered())));
  if (worker_.is_backlogged()) return;
  worker_.queue(0, [this, tenant, chain = std::move(chain)] {
    worker_.folder().touch(chain, tenant);
    notes_.write_uses();
    return true;
  });
}

TieredStore::Write TieredStore::write(Block block) {
  const std::size_t bytes = block.payload.size + (block.path.size() * sizeof(Token));
  const std::uint64_t number = ++last_write_queued_;
  block.producers |= fingerprint_.producers();
  auto task = [this, number, block = std::move(block)]() mutable {
    const Key root = root_of(block.owner.scope);
    bool is_kept = false;
    if (worker_.has_root() && number > last_write_dropped_)
      worker_.attempt([&] { is_kept = worker_.folder().write(root, block); });
    last_write_ended_ = number;
    if (is_kept) {
      if (uploader_) uploader_->add(root, std::move(block.path));
      worker_.report_recovery();
    }
    return is_kept;
  };
  return {number, worker_.queue(bytes, std::move(task))};
}

// A missing file is normal if the entry was evicted after its look-up. It counts as a fault only if
// the index still lists it.
void TieredStore::discard(const Located& entry, const Fault& fault) {
  if (entry.is_in_bucket()) {
    entry.bucket->discard(entry, fault);
    return;
  }
  const std::string line = "cannot use " + entry.file.string() + ": " + fault.why;
  const bool is_missing = fault.why == kMissing;
  if (!is_missing) report(line);
  if (!fault.is_in_entry) return;
  worker_.queue(0, [=, this] {
    if (worker_.folder().discard(entry, is_missing) && is_missing) report(line);
    return true;
  });
}

// One snapshot is taken at a time. While another scope's is under way, the caller gets an empty
// one.
TreeSnapshot TieredStore::snapshot(Scope scope) {
  if (!worker_.has_root() || folder().budget() == 0) return {};
  std::unique_lock lock(snapshot_mutex_);
  if (!next_snapshot_.valid() || is_ready(next_snapshot_)) {
    const bool has_previous = next_snapshot_.valid() && snapshot_scope_ == scope;
    previous_snapshot_ = has_previous ? next_snapshot_.get() : TreeSnapshot();
    snapshot_deadline_ = steady_clock::now() + (has_previous ? kSnapshotWait : kFirstSnapshotWait);
    snapshot_scope_ = scope;
    next_snapshot_ = worker_.read_in_background([this, scope] {
      TreeSnapshot tree;
      worker_.attempt([&] { tree = worker_.folder().lookup().snapshot(root_of(scope)); });
      return tree;
    });
  }
  if (snapshot_scope_ != scope) return {};
  const auto [next, previous] = std::pair{next_snapshot_, previous_snapshot_};
  const steady_clock::time_point deadline = snapshot_deadline_;
  lock.unlock();
  return next.wait_until(deadline) == std::future_status::ready ? next.get() : previous;
}

bool TieredStore::take_cleared() {
  if (!clear_watch_.take()) return false;
  last_write_dropped_ = last_write_queued_.load();
  return true;
}

void TieredStore::flush() {
  worker_.queue(0, [this] {
    notes_.write_uses();
    return true;
  });
  wait_for_queue(0, kNoTimeout);
  if (uploader_) uploader_->wait();
}

std::size_t TieredStore::bytes_uploaded() const {
  return uploader_ ? uploader_->bytes_written() : 0;
}

}  // namespace reprise::storage
