#include "storage/tiered_store.h"

#include <spdlog/spdlog.h>

#include <cmath>

#include "base/image.h"
#include "storage/s3/uploader.h"

namespace reprise::storage {
namespace {

using std::chrono::milliseconds;

constexpr double kLookupSeconds = 2;  // after that, the scheduler weighs waiting against prefill
constexpr double kNoteSeconds = 10;   // enough for a disk to spin up
constexpr double kBusySeconds = 60;   // for another server's change to the index
constexpr std::size_t kMostNoteUses = 4096;
constexpr int kMostTasks = 256;  // in the queue; past that, uses and notes go unrecorded

FolderOptions reporting_to(TieredStore* store, FolderOptions options) {
  options.on_fault = [store](const std::string& fault) { store->report(fault); };
  return options;
}

// Hashing new weights takes seconds, and only a long prompt gains by waiting for that.
milliseconds patience_for(std::size_t tokens) {
  return milliseconds(300 + std::min<std::size_t>(tokens / 2, 30'000));
}

milliseconds in_milliseconds(double count) {
  return ceil<milliseconds>(std::chrono::duration<double>(count));
}

Tokens copy_of(TokenView tokens) {
  return {tokens.begin(), tokens.end()};
}

}  // namespace

// In these two, a failure gives the result's default.
template <typename Work>
auto TieredStore::queue(std::size_t bytes, Work work) {
  queued_bytes_ += ++bytes;
  ++queued_tasks_;
  return writer_.submit([this, bytes, work = std::move(work)]() mutable {
    mend();
    std::invoke_result_t<Work> result{};
    guarded([&] { result = Work(std::move(work))(); });
    const std::scoped_lock lock(mutex_);
    queued_bytes_ -= bytes;
    --queued_tasks_;
    changed_.notify_all();
    return result;
  });
}

template <typename Work>
auto TieredStore::read_index(Work work) {
  std::invoke_result_t<Work, Index&> result{};
  if (folder_.budget() > 0) guarded([&] { result = folder_.with_index(work); });
  return result;
}

template <typename Work>
auto TieredStore::read(Work work) {
  const std::scoped_lock lock(mutex_);
  return readers_.submit([this, work = std::move(work), own = reads_.emplace(reads_.end())] {
    auto result = work();
    const std::scoped_lock again(mutex_);
    reads_.erase(own);
    return result;
  });
}

// The time counts from the oldest unanswered read. So a disk that hangs delays only the first
// callers, and its queue stays short.
template <typename Work>
auto TieredStore::read_within(double patience, Work work) {
  using Result = std::optional<std::invoke_result_t<Work>>;
  if (const double left = patience - seconds_behind(); left > 0) {
    auto answer = read(std::move(work));
    if (is_ready(answer, in_milliseconds(left))) return Result(answer.get());
    report("the disk is slow to answer");
  }
  return Result();
}

TieredStore::TieredStore(const FolderOptions& options, ModelFingerprint& fingerprint,
                         const std::optional<BucketOptions>& bucket,
                         const std::function<void()>& on_done)
    : fingerprint_(fingerprint),
      folder_(reporting_to(this, options)),
      clear_watch_(options.path, options.model),
      writer_(1, on_done) {
  const bool is_open = guarded([this] { folder_.open(); });
  const std::size_t budget = is_open ? folder_.budget() : options.budget.value_or(0);
  spdlog::info("disk cache: {}, {}; its files reveal your prompts (--cache-disk 0 turns it off)",
               options.path.string(),
               budget > 0 ? fmt::format("up to {:.0f} MiB", in_mib(budget)) : "not open yet");
  if (bucket) {
    bucket_ = std::make_unique<Bucket>(*bucket, on_done);
    uploader_ = std::make_unique<Uploader>(
        *bucket_, Uploader::Source{std::bind_front(&Folder::find, &folder_),
                                   std::bind_front(&TieredStore::discard, this)});
  }
  queue(0, [this] {
    start();
    return true;
  });
}

// The writer and the uploader queue work for each other.
TieredStore::~TieredStore() {
  hurry();
  queue(0, [this] {
    record_note_uses();
    return true;
  });
  wait_for_queue(0, std::chrono::hours(1));
  uploader_.reset();
}

// An empty index may be a lost one, and look-ups wait for it. A full one is checked behind them.
void TieredStore::start() {
  const auto repair = [this] {
    guarded([this] { folder_.repair(); });
    mend();
  };
  const bool is_full = read_index([](Index& index) { return !index.is_empty(); });
  if (!is_full) repair();
  std::vector<std::pair<Key, std::string>> notes;
  const auto noted = [this](Key name) {
    return read_index([&](Index& index) { return index.note(name); });
  };
  const auto noted_sum = [&](Key name) {
    std::optional<std::string> sum = noted(name);
    is_hashing_ = !sum;
    const std::scoped_lock lock(mutex_);
    used_notes_.insert(name);
    return sum;
  };
  const bool is_known = guarded([&] {
    const HashMemory memory{
        noted_sum, [&](Key name, const std::string& value) { notes.emplace_back(name, value); }};
    root_ = fingerprint_.roots(memory).exact;
    const std::string speed = noted(root_).value_or("");
    prefill_seconds_ = std::strtod(speed.c_str(), nullptr);
    notes.emplace_back(fingerprint_.engine(), fingerprint_.engine().hex());
    for (const Key key : read_index([](Index& index) { return index.noted_keys(); })) {
      if (const std::optional<Key> root = fingerprint_.root_under(key))
        other_roots_.push_back(*root);
    }
  });
  {
    const std::scoped_lock lock(mutex_);
    started_ = true;
    ready_ = is_known;
    is_hashing_ = false;
  }
  changed_.notify_all();
  if (is_full) repair();
  for (const auto& [name, value] : notes) folder_.put_shared_note(name, value);
}

// On the writer's thread.
void TieredStore::mend() {
  if (damaged_ && guarded([this] { folder_.rebuild(); })) damaged_ = false;
}

double TieredStore::seconds_behind() {
  const std::scoped_lock lock(mutex_);
  if (!started_) return is_hashing_ ? INFINITY : age_.seconds();
  return reads_.empty() ? 0 : reads_.front().seconds();
}

bool TieredStore::is_ready_within(milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return started_; });
  return ready_;
}

Chain TieredStore::look_up(TokenView tokens, Scope scope) {
  const std::uint64_t as_of = writes_ended_;
  Chain chain;
  const auto find = [&] {
    chain = folder_.find(within(scope, root_), tokens);
    for (const Key root : other_roots_)
      chain.outdated =
          std::max(chain.outdated, folder_.find(within(scope, root), tokens).covered());
  };
  const auto find_when_free = [&] {
    for (const Stopwatch watch;;) {
      try {
        find();
        return;
      } catch (const BusyIndex&) {
        if (folder_.is_hurried() || watch.seconds() > kBusySeconds) throw;
      }
    }
  };
  if (ready_ && folder_.budget() > 0) guarded(find_when_free);
  chain.as_of = as_of;
  return chain;
}

std::optional<Chain> TieredStore::find(TokenView tokens, Scope scope) {
  if (!is_ready_within(patience_for(tokens.size()))) return std::nullopt;
  const bool was_damaged = damaged_;
  std::optional<Chain> chain = read_within(
      kLookupSeconds, [this, scope, own = copy_of(tokens)] { return look_up(own, scope); });
  if (was_damaged || damaged_) chain.reset();
  return chain;
}

// The writer rebuilds a damaged index before its next task.
std::future<Chain> TieredStore::find_again(Tokens tokens, Scope scope) {
  if (damaged_) return find_later(std::move(tokens), scope);
  return read([this, scope, tokens = std::move(tokens)] {
    is_ready_within(std::chrono::hours(1));
    return look_up(tokens, scope);
  });
}

std::future<Chain> TieredStore::find_later(Tokens tokens, Scope scope) {
  return queue(0, [this, scope, tokens = std::move(tokens)] { return look_up(tokens, scope); });
}

// The bucket may have lost the path, or be newer than the folder.
void TieredStore::touch(TokenView tokens, Scope tenant, Chain chain) {
  if (uploader_ && !chain.spans.empty())
    uploader_->add(chain.spans.front().entry.root, copy_of(tokens.first(chain.covered())));
  if (queued_tasks_ > kMostTasks) return;
  queue(0, [this, tenant, chain = std::move(chain)] {
    folder_.touch(chain, tenant);
    record_note_uses();
    return true;
  });
}

std::future<std::vector<Located>> TieredStore::search_bucket(TokenView tokens, Scope scope,
                                                             Position covered, Position resume) {
  if (!ready_) return {};
  const Position since = std::max(0, std::min(resume, covered - kSpanTokens));
  return bucket_->search({within(scope, root_), copy_of(tokens), since, covered});
}

// What the disk lacks may still be in the queue.
Prefetch::Find TieredStore::finder(TokenView tokens, Scope scope, std::vector<Located> in_bucket,
                                   Position from, Position resume, const StateShape& shape) {
  return [=, this, tokens = copy_of(tokens), in_bucket = std::move(in_bucket)] {
    std::vector<Located> entries =
        extended(look_up(tokens, scope), in_bucket).between(from, resume, shape);
    if (entries.empty())
      entries = extended(find_later(tokens, scope).get(), in_bucket).between(from, resume, shape);
    if (entries.empty()) throw BadEntry(kMissing);
    return entries;
  };
}

std::future<std::vector<Tokens>> TieredStore::find_outdated(Scope scope, Position room) {
  return queue(0, [=, this] {
    std::vector<Tokens> paths;
    for (auto root = other_roots_.begin(); root != other_roots_.end() && paths.empty(); ++root) {
      paths = folder_.recent_paths(within(scope, *root), room);
    }
    for (Tokens& path : paths) path.resize(next_image(path, 0));
    std::erase_if(paths, [&](const Tokens& path) {
      return folder_.find(within(scope, root_), path).covered() == length(path);
    });
    return paths;
  });
}

TreeSnapshot TieredStore::draw(Scope scope) {
  if (!ready_ || folder_.budget() == 0) return {};
  std::unique_lock lock(mutex_);
  if (!drawing_.valid() || is_ready(drawing_)) {
    drawn_ = drawing_.valid() && drawing_scope_ == scope ? drawing_.get() : TreeSnapshot();
    drawing_scope_ = scope;
    drawing_ = readers_.submit([this, scope] {
      TreeSnapshot drawn;
      guarded([&] { drawn = folder_.draw(within(scope, root_)); });
      return drawn;
    });
  }
  if (drawing_scope_ != scope) return {};
  const auto [drawing, before] = std::pair{drawing_, drawn_};
  lock.unlock();
  return is_ready(drawing, milliseconds(25)) ? drawing.get() : before;
}

// One prompt asks for many notes, so they share one wait from the start. It is short for hashing.
std::optional<std::string> TieredStore::note(Key key) {
  const auto left = [this](milliseconds wait) { return wait - in_milliseconds(age_.seconds()); };
  if (!is_ready_within(left(patience_for(0))) &&
      (is_hashing_ || !is_ready_within(left(in_milliseconds(kNoteSeconds))))) {
    return std::nullopt;
  }
  const auto get = [this, name = combine(root_, key)] {
    return read_index([&](Index& index) { return index.note(name); });
  };
  return read_within(kNoteSeconds, get).value_or(std::nullopt);
}

std::optional<std::map<Key, std::string>> TieredStore::notes_from_bucket(std::span<const Key> keys,
                                                                         Key conversation) {
  if (!bucket_ || !ready_) return std::nullopt;
  std::vector<Key> names;
  for (const Key key : keys) names.push_back(combine(root_, key));
  const auto found = bucket_->notes(names);
  if (!found) return std::nullopt;
  std::map<Key, std::string> notes;
  for (const auto& [name, value] : *found) {
    notes[keys[std::ranges::find(names, name) - names.begin()]] = value;
    queue(value.size(), [this, name, value, conversation] {
      folder_.put_note(name, value, conversation);
      return true;
    });
  }
  return notes;
}

TieredStore::Write TieredStore::write(Block block) {
  const std::size_t bytes = block.payload.size + (block.path.size() * sizeof(Token));
  const std::uint64_t number = ++writes_queued_;
  block.producers |= fingerprint_.producers();
  return {number, queue(bytes, [this, number, block = std::move(block)]() mutable {
            bool kept = false;
            const Key root = within(block.owner.scope, root_);
            if (ready_ && number > writes_dropped_)
              guarded([&] { kept = folder_.write(root, block); });
            writes_ended_ = number;
            if (kept && uploader_) uploader_->add(root, std::move(block.path));
            const std::scoped_lock lock(mutex_);
            if (kept) last_fault_.clear();
            return kept;
          })};
}

void TieredStore::note_prefill_seconds(double token) {
  queue(0, [this, token] {
    if (ready_) folder_.put_note(root_, fmt::format("{:e}", token));
    return true;
  });
}

void TieredStore::put_note(Key key, std::string value, Key conversation) {
  if (queued_tasks_ > kMostTasks) return;
  const std::size_t bytes = value.size();
  queue(bytes, [this, key, conversation, value = std::move(value)] {
    if (!ready_) return false;
    if (uploader_) uploader_->add_note(combine(root_, key), value);
    record_note_uses();
    folder_.put_note(combine(root_, key), value, conversation);
    return true;
  });
}

void TieredStore::touch_note(Key key) {
  const std::scoped_lock lock(mutex_);
  if (ready_ && used_notes_.size() < kMostNoteUses) used_notes_.insert(combine(root_, key));
}

void TieredStore::record_note_uses() {
  std::unique_lock lock(mutex_);
  const std::vector<Key> names(used_notes_.begin(), used_notes_.end());
  used_notes_.clear();
  lock.unlock();
  if (!names.empty()) folder_.touch_notes(names);
}

// As queue(), for a caller that waits and must hear of a failure. The second try comes after
// the rebuild, if the first has met a damaged index.
template <typename Work>
void TieredStore::erase_step(Work work) {
  std::string why;
  const auto step = [&] {
    try {
      if (folder_.is_blank()) return true;
      if (!ready_) throw Error::failed("the model's files could not be hashed");
      folder_.repair();
      work();
      return true;
    } catch (const std::exception& error) {
      why = error.what();
      throw;
    }
  };
  if (queue(0, step).get() || queue(0, step).get()) return;
  throw Error::failed("the conversation is not erased from the disk: " + why);
}

Position TieredStore::last_fork(TokenView tokens, Scope scope, Position limit) {
  Position fork = 0;
  erase_step([&] { fork = folder_.last_fork(within(scope, root_), tokens, limit); });
  return fork;
}

// Returns the paths to erase from the bucket. A bucket can be listed only along a path, so the
// folder says which branches there were.
TieredStore::RootedPaths TieredStore::erase_from_folder(Key root, TokenView tokens, Position keep,
                                                        const std::optional<Block>& head) {
  RootedPaths paths;
  if (bucket_) {
    for (Tokens& path : folder_.branches(root, tokens, keep))
      paths.emplace_back(root, std::move(path));
  }
  folder_.erase(root, tokens, keep, head);
  return paths;
}

void TieredStore::erase_later(Tokens tokens, Scope scope) {
  queue(0, [this, scope, tokens = std::move(tokens)] {
    if (!ready_ || folder_.budget() == 0) return false;
    RootedPaths paths = erase_from_folder(within(scope, root_), tokens, 0, std::nullopt);
    if (!bucket_) return true;
    paths.emplace_back(within(scope, root_), tokens);
    uploader_->wait();  // or it could still send an entry that it has opened
    for (const auto& [root, path] : paths) bucket_->erase(root, path, 0, {});
    return true;
  });
}

void TieredStore::erase(TokenView tokens, Scope scope, Position keep, std::optional<Block> head,
                        Key conversation) {
  if (head) head->producers |= fingerprint_.producers();
  RootedPaths paths;
  std::vector<Key> notes;
  const auto erase_under = [&](Key root, const std::optional<Block>& replacement) {
    std::ranges::move(erase_from_folder(root, tokens, keep, replacement),
                      std::back_inserter(paths));
  };
  erase_step([&] {
    erase_under(within(scope, root_), head);
    for (const Key root : other_roots_) erase_under(within(scope, root), std::nullopt);
    if (conversation != Key()) notes = folder_.erase_notes(conversation);
  });
  if (!bucket_ || !ready_) return;
  uploader_->wait(notes);
  paths.emplace_back(within(scope, root_), copy_of(tokens));
  erase_from_bucket({std::move(paths), keep, std::move(notes)});
  if (keep > 0) uploader_->add(within(scope, root_), copy_of(tokens.first(keep)));
}

// Earlier erasures that failed go first. A second try of one does not lengthen the list.
void TieredStore::erase_from_bucket(Erasure erasure) {
  const std::scoped_lock lock(erasures_mutex_);
  const auto covers = [&](const Erasure& earlier) {
    return erasure.paths.size() == 1 && erasure.notes.empty() && earlier.keep <= erasure.keep &&
           earlier.paths.back() == erasure.paths.back();
  };
  if (std::ranges::none_of(erasures_, covers)) erasures_.push_back(std::move(erasure));
  for (; !erasures_.empty(); erasures_.pop_front()) {
    auto& [paths, keep, notes] = erasures_.front();
    for (const auto& [root, path] : paths) {
      bucket_->erase(root, path, keep, notes);
      notes.clear();
    }
  }
}

bool TieredStore::take_cleared() {
  if (!clear_watch_.take()) return false;
  writes_dropped_ = writes_queued_.load();
  return true;
}

void TieredStore::discard(const Located& entry, const Fault& fault) {
  if (entry.is_in_bucket()) {
    entry.bucket->discard(entry, fault);
    return;
  }
  const std::string line = "cannot use " + entry.file.string() + ": " + fault.why;
  const bool is_missing = fault.why == kMissing;
  if (!is_missing) report(line);
  if (!fault.is_in_entry) return;
  queue(0, [=, this] {
    if (folder_.discard(entry, is_missing) && is_missing) report(line);
    return true;
  });
}

// A full or read-only disk fails every write in the same way, and gets one line until it recovers.
void TieredStore::report(const std::string& fault) {
  const int count = ++faults_;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_fault_, fault) != fault)
    spdlog::warn("disk cache miss {}: {}", count, fault);
}

std::size_t TieredStore::bytes_uploaded() const {
  return uploader_ ? uploader_->bytes_written() : 0;
}

bool TieredStore::wait_for_queue(std::size_t bytes, milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return queued_bytes_ <= bytes; });
}

bool TieredStore::guarded(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const DamagedIndex& error) {
    if (!damaged_.exchange(true)) report(std::string(error.what()) + "; rebuilding it");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return false;
}

}  // namespace reprise::storage
