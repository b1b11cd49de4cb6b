#include "storage/disk.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "base/state_shape.h"
#include "storage/s3/uploader.h"

namespace reprise::storage {
namespace {

using std::chrono::milliseconds;

FolderOptions reporting_to(Disk* disk, FolderOptions options) {
  options.on_fault = [disk](const std::string& fault) { disk->report(fault); };
  return options;
}

// Hashing new weights takes seconds, and only a long prompt gains by waiting for that.
milliseconds patience_for(std::size_t tokens) {
  return milliseconds(300 + std::min<std::size_t>(tokens / 2, 30'000));
}

}  // namespace

Disk::Disk(const FolderOptions& options, ModelFingerprint& identity,
           const std::optional<BucketOptions>& bucket)
    : identity_(identity), folder_(reporting_to(this, options)) {
  const bool is_open = guarded([this] { folder_.open(); });
  const std::size_t budget = is_open ? folder_.budget() : options.budget.value_or(0);
  spdlog::info("disk cache: {}, {}; its files reveal your prompts (--cache-disk 0 turns it off)",
               options.path.string(),
               budget > 0 ? fmt::format("up to {:.0f} MiB", in_mib(budget)) : "not open yet");
  if (bucket) open_bucket(*bucket);
  queue({[this] { start(); }});
  writer_ = std::thread([this] { run(); });
}

Disk::~Disk() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  writer_.join();
}

void Disk::open_bucket(const BucketOptions& options) {
  const auto find = [this](Key root, TokenView tokens) {
    Chain chain;
    guarded([&] { chain = folder_.find(root, tokens); });
    return chain;
  };
  bucket_ = std::make_unique<Bucket>(options);
  uploader_ = std::make_unique<Uploader>(
      *bucket_, Uploader::Source{find, std::bind_front(&Disk::discard, this)});
}

// An empty index may be a lost one, and look-ups wait for it. A full one is checked behind them.
void Disk::start() {
  const auto repair = [this] { guarded([this] { folder_.repair(); }); };
  bool is_empty = true;
  if (folder_.budget() > 0) guarded([&] { is_empty = folder_.is_empty(); });
  if (is_empty) repair();

  const auto get = [this](Key name) {
    std::optional<std::string> value;
    if (folder_.budget() > 0) guarded([&] { value = folder_.note(name); });
    return value;
  };
  const auto put = [this](Key name, const std::string& value) {
    guarded([&] { folder_.put_note(name, value); });
  };
  std::optional<Key> root;
  guarded([&] { root = identity_.root(HashMemory{get, put}); });
  {
    const std::scoped_lock lock(mutex_);
    root_ = root;
    started_ = true;
    ready_ = root.has_value();
  }
  changed_.notify_all();
  if (!is_empty) repair();
}

std::optional<Key> Disk::root_within(milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return started_; });
  return root_;
}

Chain Disk::peek(TokenView tokens, Scope scope) {
  const std::uint64_t as_of = writes_ended_;
  Chain chain;
  const std::optional<Key> root = root_within(patience_for(tokens.size()));
  if (root && folder_.budget() > 0)
    guarded([&] { chain = folder_.find(within(scope, *root), tokens); });
  chain.as_of = as_of;
  return chain;
}

Chain Disk::find(TokenView tokens, Scope scope) {
  Chain chain = peek(tokens, scope);
  std::vector<Key> ends;
  for (const std::vector<Located>* kind : {&chain.spans, &chain.checkpoints}) {
    if (!kind->empty()) ends.push_back(Folder::name_of(kind->back().file).value());
  }
  queue({[this, ends] { folder_.touch(ends); }});
  if (uploader_ && !ends.empty()) {  // the bucket may have lost it, or be newer than the folder
    uploader_->add(chain.spans.front().entry.root, tokens.first(chain.covered()));
  }
  return chain;
}

std::shared_ptr<Search> Disk::search_bucket(TokenView tokens, Scope scope, Position covered,
                                            Position resume) {
  if (!bucket_ || !ready_) return nullptr;
  const Position since = std::max(0, std::min(resume, covered - kSpanTokens));
  return std::make_shared<Search>(
      bucket_->search({within(scope, *root_), {tokens.begin(), tokens.end()}, since, covered}));
}

DiskUse Disk::bucket_use() const {
  if (!bucket_) return {};
  return {.bytes_written = uploader_->bytes_written(), .faults = bucket_->faults()};
}

TreeSnapshot Disk::draw(Scope scope) {
  TreeSnapshot picture;
  const std::optional<Key> root = root_within({});
  if (root && folder_.budget() > 0) guarded([&] { picture = folder_.draw(within(scope, *root)); });
  return picture;
}

DiskUse Disk::use() {
  DiskUse use{
      .budget = folder_.budget(), .bytes_written = folder_.bytes_written(), .faults = faults_};
  if (use.budget > 0) guarded([&] { use.bytes = folder_.bytes(); });
  return use;
}

std::optional<std::string> Disk::note(Key key) {
  std::optional<std::string> value;
  // One prompt asks for many notes, so they share one short wait from the start.
  const auto left = patience_for(0) - milliseconds(static_cast<int>(age_.seconds() * 1000));
  const std::optional<Key> root = root_within(left);
  if (root && folder_.budget() > 0) guarded([&] { value = folder_.note(combine(*root, key)); });
  return value;
}

std::optional<std::map<Key, std::string>> Disk::notes_from_bucket(std::span<const Key> keys) {
  if (!bucket_ || !ready_) return std::nullopt;
  std::vector<Key> names;
  for (const Key key : keys) names.push_back(combine(*root_, key));
  const auto found = bucket_->notes(names);
  if (!found) return std::nullopt;
  std::map<Key, std::string> notes;
  for (const auto& [name, value] : *found) {
    notes[keys[std::ranges::find(names, name) - names.begin()]] = value;
    queue({[this, name, value] { folder_.put_note(name, value); }, value.size() + 1});
  }
  return notes;
}

std::uint64_t Disk::write(Piece piece, Refusal refusal) {
  const std::size_t bytes = piece.payload.size + (piece.path.size() * sizeof(Token));
  queue({[this, piece = std::move(piece), refusal = std::move(refusal)] {
           bool kept = false;
           if (root_) guarded([&] { kept = folder_.write(within(piece.scope, *root_), piece); });
           if (refusal && !kept) *refusal = true;
           if (kept && uploader_) uploader_->add(within(piece.scope, *root_), piece.path);
           ++writes_ended_;
           const std::scoped_lock lock(mutex_);
           if (kept) last_fault_.clear();
         },
         bytes});
  return ++writes_queued_;
}

std::future<Chain> Disk::find_later(Tokens tokens, Scope scope) {
  auto task = std::make_shared<std::packaged_task<Chain()>>(
      [this, scope, tokens = std::move(tokens)] { return find(tokens, scope); });
  std::future<Chain> chain = task->get_future();
  queue({[task] { (*task)(); }});
  return chain;
}

void Disk::put_note(Key key, std::string value) {
  const std::size_t bytes = value.size() + 1;
  queue({[this, key, value = std::move(value)] {
           if (!root_) return;
           if (uploader_) uploader_->add_note(combine(*root_, key), value);
           folder_.put_note(combine(*root_, key), value);
         },
         bytes});
}

void Disk::erase(Tokens path, Scope scope) {
  queue({[this, scope, path = std::move(path)] {
    if (root_) folder_.erase(within(scope, *root_), path);
  }});
}

// A file that is gone may only have been evicted since the look-up, and even written again.
void Disk::discard(const Located& entry, const std::string& why) {
  if (entry.is_in_bucket()) {
    entry.bucket->discard(entry, why);
    return;
  }
  const std::string fault = "cannot use " + entry.file.string() + ": " + why;
  const bool is_missing = why == kMissing;
  if (!is_missing) report(fault);
  queue({[=, this, name = Folder::name_of(entry.file).value()] {
    if (is_missing && !folder_.has_lost(name)) return;
    if (is_missing) report(fault);
    folder_.discard(name);
  }});
}

// A full or read-only disk fails every write in the same way, and gets one line until it recovers.
void Disk::report(const std::string& fault) {
  const int count = ++faults_;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_fault_, fault) != fault)
    spdlog::warn("disk cache miss {}: {}", count, fault);
}

void Disk::report_of_bucket(const std::string& fault) {
  if (bucket_) bucket_->report(fault);
}

bool Disk::wait_for_queue(std::size_t bytes, milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return queued_bytes_ <= bytes; });
}

void Disk::queue(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    queued_bytes_ += task.bytes;
    tasks_.push_back(std::move(task));
  }
  changed_.notify_all();
}

void Disk::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    if (damaged_ && guarded([this] { folder_.rebuild(); })) damaged_ = false;
    guarded(std::exchange(task.work, {}));
    lock.lock();
    queued_bytes_ -= task.bytes;
    changed_.notify_all();
  }
}

bool Disk::guarded(const std::function<void()>& work) {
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
