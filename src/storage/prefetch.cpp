#include "storage/prefetch.h"

#include <algorithm>
#include <cerrno>
#include <exception>
#include <fstream>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "storage/s3/bucket.h"

namespace reprise::storage {
namespace {

// A fast disk needs several reads in flight, and one checkpoint can be most of a restore.
constexpr std::size_t kReaders = 4;
constexpr std::size_t kBucketReaders = 16;  // one connection to a store carries about 100 MB/s
constexpr std::size_t kStripeBytes = 32 * kChunkBytes;
constexpr double kTrialSeconds = 2.5;  // after which a download's pace is taken to hold

std::ifstream open_at(const Located& located, std::uint64_t offset) {
  std::ifstream in(located.file, std::ios::binary);
  if (!in.seekg(static_cast<std::streamoff>(located.offset + offset))) {
    throw Error::failed(errno == ENOENT ? kMissing : std::generic_category().message(errno));
  }
  return in;
}

// One request takes the header, if it is wanted, with the stripe.
std::optional<Entry> download(const Located& located, TokenView prompt, std::size_t from,
                              ByteRange stripe, const Patience& patience) {
  const std::size_t header_size = header_bytes(located.to - located.entry.from);
  if (from > 0) {
    located.bucket->read({located.file.string(), header_size + from, {stripe}}, patience);
    return std::nullopt;
  }
  std::string header(header_size, '\0');
  located.bucket->read(
      {located.file.string(), 0, {std::as_writable_bytes(std::span(header)), stripe}}, patience);
  std::istringstream in(header);
  return read_header(in, located, prompt);
}

// Runs `work` without the lock, and returns what it threw.
template <typename Work>
std::optional<std::string> unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  std::optional<std::string> fault;
  lock.unlock();
  try {
    work();
  } catch (const std::exception& error) {
    fault = error.what();
  }
  lock.lock();
  return fault;
}

}  // namespace

Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool) {
  std::ifstream in = open_at(located, 0);
  const Entry entry = read_header(in, located, prompt);
  Buffer payload = pool.allocate(entry.payload_bytes);
  read_payload(in, entry, payload.bytes());
  return payload;
}

Prefetch::Prefetch(std::vector<Located> entries, TokenView prompt, BufferPool& pool, Window window)
    : entries_(std::move(entries)),
      prompt_(prompt.begin(), prompt.end()),
      pool_(pool),
      window_(window) {
  for (const Located& one : entries_) {
    if (one.is_in_bucket()) bytes_in_bucket_ += one.entry.payload_bytes;
  }
  const bool downloads = std::ranges::any_of(entries_, &Located::is_in_bucket);
  while (readers_.size() < (downloads ? kBucketReaders : kReaders)) {
    readers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

Prefetch::~Prefetch() {
  for (std::jthread& reader : readers_) reader.request_stop();
}

std::optional<Prefetch::Result> Prefetch::take() {
  const std::scoped_lock lock(mutex_);
  if (reads_.empty() || !reads_.front().is_over()) return std::nullopt;
  Read read = std::move(reads_.front());
  reads_.pop_front();
  bytes_ahead_ -= room_for(entries_[taken_++]);
  changed_.notify_all();
  if (!read.result.fault && sum_of(read.sums) != read.entry.payload_sum) {
    read.result.fault = kWrongSum;
  }
  return std::move(read.result);
}

std::optional<double> Prefetch::pace() {
  return pace_after(1);
}

bool Prefetch::is_hopeless() {
  const std::optional<double> seconds = pace_after(kTrialSeconds);
  const std::uint64_t done = downloaded_;
  if (!seconds || done >= bytes_in_bucket_) return false;
  const std::chrono::duration<double> needed(*seconds *
                                             static_cast<double>(bytes_in_bucket_ - done));
  return needed > window_.deadline - std::chrono::steady_clock::now();
}

// One that has had no byte has no pace, and fails by its silence.
std::optional<double> Prefetch::pace_after(double least_seconds) {
  const std::scoped_lock lock(mutex_);
  const double seconds = download_seconds_ + (downloads_ > 0 ? downloading_.seconds() : 0);
  if (seconds < least_seconds || downloaded_ == 0) return std::nullopt;
  return seconds / static_cast<double>(downloaded_);
}

void Prefetch::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto unread = [this] { return std::ranges::find_if(reads_, &Read::has_unread); };
  while (changed_.wait(lock, stop, [&] { return unread() != reads_.end() || may_open(); }) &&
         !stop.stop_requested()) {
    if (const auto read = unread(); read != reads_.end()) {
      read_stripe(*read, lock, stop);
    } else {
      open_next(lock);
    }
  }
}

bool Prefetch::may_open() const {
  const std::size_t next = taken_ + reads_.size();
  return next < entries_.size() &&
         (reads_.empty() || bytes_ahead_ + room_for(entries_[next]) <= window_.bytes);
}

// A span's buffer soon goes back, so it takes one of the size that the pool has in stock. Short
// spans in the bucket take a part of that, so that more of them share a round trip.
std::size_t Prefetch::room_for(const Located& located) const {
  const std::size_t bytes = located.entry.payload_bytes;
  if (located.entry.is_checkpoint) return bytes;
  for (const std::size_t part : {window_.span_bytes / 16, window_.span_bytes / 4}) {
    if (located.is_in_bucket() && bytes <= part) return part;
  }
  return window_.span_bytes;
}

void Prefetch::open_next(std::unique_lock<std::mutex>& lock) {
  const Located& located = entries_[taken_ + reads_.size()];
  bytes_ahead_ += room_for(located);
  Read& read = reads_.emplace_back(Read{.result = {.located = &located}, .readers = 1});
  Entry entry = located.entry;
  Buffer payload;
  read.result.fault = unlocked(lock, [&] {
    if (!located.is_in_bucket()) {
      std::ifstream in = open_at(located, 0);
      entry = read_header(in, located, prompt_);
    }
    payload = pool_.allocate(
        std::max<std::size_t>(entry.payload_bytes, entry.is_checkpoint ? 0 : room_for(located)));
    payload.size = entry.payload_bytes;
  });
  read.lacks_header = located.is_in_bucket();
  read.sums.resize(chunks_in(payload.size));
  read.entry = std::move(entry);
  read.result.payload = std::move(payload);
  --read.readers;
  changed_.notify_all();
}

void Prefetch::read_stripe(Read& read, std::unique_lock<std::mutex>& lock,
                           const std::stop_token& stop) {
  const Located& located = *read.result.located;
  const std::size_t from = read.begun;
  const ByteRange stripe = read.result.payload.bytes().subspan(
      from, std::min(kStripeBytes, read.result.payload.size - from));
  const std::span sums = std::span(read.sums).subspan(from / kChunkBytes);
  read.begun += stripe.size();
  read.lacks_header = false;
  ++read.readers;
  const bool is_timed = located.is_in_bucket() && stripe.size() >= kChunkBytes;
  if (is_timed && downloads_++ == 0) downloading_ = {};
  const auto fault = unlocked(lock, [&] {
    if (located.is_in_bucket()) {
      auto entry = download(located, prompt_, from, stripe,
                            {.deadline = window_.deadline, .stop = stop, .moved = &downloaded_});
      if (entry) read.entry = std::move(*entry);
      hash_chunks(stripe, sums);
    } else {
      std::ifstream in = open_at(located, read.entry.header_bytes() + from);
      read_chunks(in, stripe, sums);
    }
  });
  if (is_timed && --downloads_ == 0) download_seconds_ += downloading_.seconds();
  if (fault) read.result.fault = fault;
  --read.readers;
}

}  // namespace reprise::storage
