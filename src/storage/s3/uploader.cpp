// An entry that has expired in the bucket is sent again when its path is next used. A note is sent
// only once. So after a reply's note has expired, another server may have to prefill from that
// reply on.
#include "storage/s3/uploader.h"

#include <algorithm>
#include <exception>
#include <fstream>
#include <ranges>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "storage/s3/object_names.h"

namespace reprise::storage {
namespace {

using std::chrono::seconds;

// These two bound the queues while the bucket is slow or down.
constexpr std::size_t kMostPaths = 64;
constexpr std::size_t kMostNotes = 256;
// The entries that are sent at once, before another path gets its turn.
constexpr std::size_t kBatch = 8;
// Checkpoints are large, and more in one batch would take bandwidth from the newest.
constexpr std::size_t kBatchCheckpoints = 2;
constexpr seconds kSilence{15};      // a store may take this long to commit a checkpoint
constexpr seconds kLongestWait{20};  // for wait()

// Cuts the chain back to the entries whose files exist. The index lists a new entry just before its
// file gets its name. Such an entry is not lost, because its path is added again after the write.
Chain with_files(Chain chain) {
  const auto lacks_file = [](const Located& one) { return !std::filesystem::exists(one.file); };
  chain.spans.erase(std::ranges::find_if(chain.spans, lacks_file), chain.spans.end());
  std::erase_if(chain.checkpoints,
                [&](const Located& one) { return one.to > chain.covered() || lacks_file(one); });
  return chain;
}

// Opens an entry's file for upload. The whole file is checked first, so that damage on this disk
// does not spread to the other servers.
S3::Upload open_checked(const Located& located, TokenView tokens, const ObjectNames& names) {
  auto in = std::make_unique<std::ifstream>(open_entry(located.file));
  const Entry entry = read_header(*in, located, tokens);
  std::vector<std::byte> chunk(kChunkBytes);
  std::vector<Key> sums(chunks_in(entry.payload_bytes));
  for (std::size_t i = 0; i < sums.size(); ++i) {
    chunk.resize(std::min<std::size_t>(kChunkBytes, entry.payload_bytes - (i * kChunkBytes)));
    read_chunks(*in, chunk, std::span(sums).subspan(i));
  }
  if (sum_of(sums) != entry.payload_sum) throw BadEntry(kWrongSum);
  return {names.key_of(entry), std::move(in), entry.header_bytes() + entry.payload_bytes};
}

// The entries of `local` that the bucket's listing lacks, in the order to send them. Spans go
// first, since nothing is of use without them, and then the checkpoints from the newest back.
std::vector<Located> missing_in_bucket(const Chain& local, std::span<const Located> listed) {
  std::vector<Located> entries;
  for (Position covered = covered_by(listed, 0); const Located& span : local.spans) {
    if (span.shared > covered) covered = covered_by(listed, entries.emplace_back(span).shared);
  }
  for (const Located& one : std::views::reverse(local.checkpoints)) {
    const auto is_same = [&](const Located& other) {
      return other.entry.is_checkpoint && other.to == one.to;
    };
    if (std::ranges::none_of(listed, is_same)) entries.push_back(one);
  }
  return entries;
}

}  // namespace

Uploader::Uploader(Bucket& bucket, FolderAccess folder)
    : bucket_(bucket),
      folder_(std::move(folder)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Uploader::wait(std::span<const Key> unwanted) {
  std::unique_lock lock(mutex_);
  notes_.remove_if([&](const auto& note) { return std::ranges::count(unwanted, note.first) > 0; });
  changed_.wait_for(lock, kLongestWait, [this] {
    return backoff_.is_on() || (!is_busy_ && paths_.empty() && notes_.empty());
  });
}

void Uploader::stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Uploader::add(Key root, Tokens tokens) {
  queue({root, std::move(tokens)});
}

// If one of two paths is a prefix of the other, only the longer is kept, since it covers both.
void Uploader::queue(PendingPath path) {
  const std::scoped_lock lock(mutex_);
  const auto same_path = std::ranges::find_if(paths_, [&](const PendingPath& other) {
    return other.shared_tokens(path) == std::min(length(other.tokens), length(path.tokens));
  });
  if (same_path == paths_.end()) {
    paths_.push_back(std::move(path));
  } else if (path.tokens.size() > same_path->tokens.size()) {
    *same_path = std::move(path);
  }
  if (paths_.size() > kMostPaths) {
    paths_.pop_front();
    bucket_.report("the store is too slow to keep all state");
  }
  changed_.notify_all();
}

void Uploader::add_note(Key name, std::string value) {
  const std::scoped_lock lock(mutex_);
  notes_.emplace_back(name, std::move(value));
  while (notes_.size() > kMostNotes) notes_.pop_front();
  changed_.notify_all();
}

// The thread's loop. Each round sends all waiting notes and some entries of the first path. What is
// unfinished or has failed goes back into its queue, and a failure starts a pause.
void Uploader::run(const std::stop_token& stop) {
  const Timeout timeout{.silence = kSilence, .stop = stop};
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !paths_.empty() || !notes_.empty(); }) &&
         !stop.stop_requested()) {
    PendingNotes notes = std::exchange(notes_, {});
    std::list<PendingPath> current;
    if (!paths_.empty()) current.splice(current.end(), paths_, paths_.begin());
    is_busy_ = true;
    lock.unlock();
    bool failed = false;
    try {
      send_notes(notes, timeout);
      notes.clear();
      if (!current.empty() && !send_some(current.front(), timeout)) current.clear();
    } catch (const std::exception& error) {
      bucket_.report(std::string("cannot write: ") + error.what());
      failed = true;
    }
    for (PendingPath& path : current) queue(std::move(path));
    lock.lock();
    notes_.splice(notes_.begin(), notes);
    is_busy_ = false;
    if (failed) backoff_.fail();
    changed_.notify_all();
    if (failed) changed_.wait_until(lock, stop, backoff_.until(), [] { return false; });
  }
}

void Uploader::send_notes(const PendingNotes& notes, const Timeout& timeout) {
  std::vector<S3::Upload> uploads;
  for (const auto& [name, value] : notes) {
    const std::string sealed = seal_note(name, value);
    uploads.push_back(
        {note_key(name), std::make_unique<std::istringstream>(sealed), sealed.size()});
  }
  bucket_.s3().put(uploads, timeout);
}

// Sends the path's missing entries in batches. Returns true if it stopped early, to give way to
// other paths, to notes or to this path's newer entries.
bool Uploader::send_some(const PendingPath& path, const Timeout& timeout) {
  const Chain local = with_files(folder_.find(path.root, path.tokens));
  const std::vector<Located> entries =
      missing_in_bucket(local, bucket_.find({path.root, path.tokens}, timeout));
  const ObjectNames names(path.root, path.tokens);
  for (auto next = entries.begin(); next != entries.end();) {
    if (next != entries.begin() && has_other_work()) return true;
    std::vector<S3::Upload> uploads;
    for (std::size_t checkpoints = 0;
         next != entries.end() && uploads.size() < kBatch && checkpoints < kBatchCheckpoints;
         ++next) {
      try {
        uploads.push_back(open_checked(*next, path.tokens, names));
      } catch (const Error& error) {
        folder_.discard(*next, Fault(error));
        return false;
      }
      checkpoints += next->entry.is_checkpoint ? 1 : 0;
    }
    bucket_.s3().put(uploads, timeout);
    for (const S3::Upload& upload : uploads) bytes_written_ += upload.bytes;
  }
  return false;
}

bool Uploader::has_other_work() {
  const std::scoped_lock lock(mutex_);
  return !paths_.empty() || !notes_.empty();
}

}  // namespace reprise::storage
