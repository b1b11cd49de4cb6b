#include "storage/prefetch.h"

#include <algorithm>
#include <exception>
#include <fstream>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "storage/s3/bucket.h"

namespace reprise::storage {
namespace {

// A fast disk needs several reads in flight.
constexpr std::size_t kReaders = 4;
// One connection to a store carries about 100 MB/s.
constexpr std::size_t kBucketReaders = 16;
// One checkpoint can be most of a restore, so an entry is read in parts of this size, in parallel.
constexpr std::size_t kStripeBytes = 32 * kChunkBytes;

// Fills `stripe` from the bucket with the payload's bytes at `from`. The request for the first
// stripe also fetches the header, which is checked and returned.
std::optional<Entry> download(const Located& located, TokenView prompt, std::size_t from,
                              ByteRange stripe, const Timeout& timeout) {
  const std::size_t header_size = header_bytes(located.to - located.entry.from);
  if (from > 0) {
    located.bucket->read({located.file.string(), header_size + from, {stripe}}, timeout);
    return std::nullopt;
  }
  std::string header(header_size, '\0');
  located.bucket->read(
      {located.file.string(), 0, {std::as_writable_bytes(std::span(header)), stripe}}, timeout);
  std::istringstream in(header);
  return read_header(in, located, prompt);
}

// Runs `work` without the lock, and returns what it threw.
template <typename Work>
std::optional<Fault> unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  std::optional<Fault> fault;
  lock.unlock();
  try {
    work();
  } catch (const std::exception& error) {
    fault.emplace(error);
  }
  lock.lock();
  return fault;
}

}  // namespace

Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool) {
  std::ifstream in = open_entry(located.file, located.offset);
  const Entry entry = read_header(in, located, prompt);
  Buffer payload = pool.allocate(entry.payload_bytes);
  read_payload(in, entry, payload.bytes());
  return payload;
}

Prefetch::Prefetch(Find find, TokenView prompt, BufferPool& pool, Options options)
    : prompt_(prompt.begin(), prompt.end()), pool_(pool), options_(std::move(options)) {
  readers_.emplace_back([this, find = std::move(find)](const std::stop_token& stop) {
    find_entries(find);
    run_reader(stop);
  });
  while (readers_.size() < (options_.downloads ? kBucketReaders : kReaders)) {
    readers_.emplace_back([this](const std::stop_token& stop) { run_reader(stop); });
  }
}

// All threads are told to stop before the first is joined, so that they stop in parallel.
Prefetch::~Prefetch() {
  for (std::jthread& reader : readers_) reader.request_stop();
}

std::optional<Prefetch::Result> Prefetch::take() {
  const std::scoped_lock lock(mutex_);
  if (reads_.empty() || !reads_.front().is_finished()) return std::nullopt;
  EntryRead read = std::move(reads_.front());
  reads_.pop_front();
  if (read.result.located != nullptr) bytes_ahead_ -= buffer_bytes_for(entries_[taken_++]);
  changed_.notify_all();
  if (!read.result.fault && sum_of(read.sums) != read.entry.payload_sum) {
    read.result.fault.emplace(BadEntry(kWrongSum));
  }
  read.result.is_last = taken_ == entries_.size();
  read.result.producers = read.entry.producers;
  return std::move(read.result);
}

void Prefetch::find_entries(const Find& find) {
  std::unique_lock lock(mutex_);
  std::vector<Located> found;
  if (auto fault = unlocked(lock, [&] { found = find(); })) {
    reads_.push_back({.result = {.fault = std::move(fault)}});
    options_.on_ready();
  }
  entries_ = std::move(found);
  changed_.notify_all();
}

// A reader thread's loop. Stripes of open entries come before opening another, so that entries
// finish in order.
void Prefetch::run_reader(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto unread = [this] { return std::ranges::find_if(reads_, &EntryRead::has_unread); };
  while (changed_.wait(lock, stop, [&] { return unread() != reads_.end() || may_open(); }) &&
         !stop.stop_requested()) {
    if (const auto read = unread(); read != reads_.end()) {
      read_stripe(*read, lock, stop);
    } else {
      open_next(lock);
    }
    if (!reads_.empty() && reads_.front().is_finished()) options_.on_ready();
  }
}

// Whether there is another entry, and the fetch window has room for it.
bool Prefetch::may_open() const {
  const std::size_t next = taken_ + reads_.size();
  return next < entries_.size() &&
         (reads_.empty() || bytes_ahead_ + buffer_bytes_for(entries_[next]) <= options_.ahead);
}

// A span's buffer is soon given back, so every span takes the one size that the pool keeps in
// stock. A short span in the bucket takes a quarter or a sixteenth of that, so that more of them
// fit in the window and share a round trip.
std::size_t Prefetch::buffer_bytes_for(const Located& located) const {
  const std::size_t bytes = located.entry.payload_bytes;
  if (located.entry.is_checkpoint) return bytes;
  for (const std::size_t part : {options_.span_bytes / 16, options_.span_bytes / 4}) {
    if (located.is_in_bucket() && bytes <= part) return part;
  }
  return options_.span_bytes;
}

// Allocates the next entry's buffer. For a file it first reads and checks the header.
void Prefetch::open_next(std::unique_lock<std::mutex>& lock) {
  const Located& located = entries_[taken_ + reads_.size()];
  bytes_ahead_ += buffer_bytes_for(located);
  EntryRead& read = reads_.emplace_back(EntryRead{.result = {.located = &located}, .readers = 1});
  Entry entry = located.entry;
  Buffer payload;
  read.result.fault = unlocked(lock, [&] {
    if (!located.is_in_bucket()) {
      std::ifstream in = open_entry(located.file, located.offset);
      entry = read_header(in, located, prompt_);
    }
    payload = pool_.allocate(std::max<std::size_t>(
        entry.payload_bytes, entry.is_checkpoint ? 0 : buffer_bytes_for(located)));
    payload.size = entry.payload_bytes;
  });
  read.lacks_header = located.is_in_bucket();
  read.sums.resize(chunks_in(payload.size));
  read.entry = std::move(entry);
  read.result.payload = std::move(payload);
  --read.readers;
  changed_.notify_all();
}

// Reads and hashes the entry's next stripe. take() tests the checksum once all stripes are in.
void Prefetch::read_stripe(EntryRead& read, std::unique_lock<std::mutex>& lock,
                           const std::stop_token& stop) {
  const Located& located = *read.result.located;
  const std::size_t from = read.assigned_bytes;
  const ByteRange stripe = read.result.payload.bytes().subspan(
      from, std::min(kStripeBytes, read.result.payload.size - from));
  const std::span sums = std::span(read.sums).subspan(from / kChunkBytes);
  read.assigned_bytes += stripe.size();
  read.lacks_header = false;
  ++read.readers;
  const auto fault = unlocked(lock, [&] {
    if (located.is_in_bucket()) {
      auto entry =
          download(located, prompt_, from, stripe, {.deadline = options_.deadline, .stop = stop});
      if (entry) read.entry = std::move(*entry);
      hash_chunks(stripe, sums);
    } else {
      std::ifstream in =
          open_entry(located.file, located.offset + read.entry.header_bytes() + from);
      read_chunks(in, stripe, sums);
    }
  });
  if (fault) read.result.fault = fault;
  --read.readers;
}

}  // namespace reprise::storage
