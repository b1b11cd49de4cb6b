#include "store/fetch.h"

#include <algorithm>
#include <cerrno>
#include <exception>
#include <fstream>
#include <utility>

#include "base/error.h"

namespace reprise::store {
namespace {

// A fast disk needs several reads in flight, and one checkpoint can be most of a restore.
constexpr std::size_t kReaders = 4;
constexpr std::size_t kStripeBytes = 32 * kChunkBytes;

std::ifstream open_at(const Located& located, std::uint64_t offset) {
  std::ifstream in(located.file, std::ios::binary);
  if (!in.seekg(static_cast<std::streamoff>(located.offset + offset))) {
    throw Error::failed(errno == ENOENT ? kMissing : std::generic_category().message(errno));
  }
  return in;
}

Entry checked_header(std::istream& in, const Located& located, TokenView prompt) {
  Entry entry = read_header(in);
  const Entry& wanted = located.entry;
  const TokenView tokens = slice(prompt, wanted.from, located.shared);
  if (entry.is_checkpoint != wanted.is_checkpoint || entry.root != wanted.root ||
      entry.from_key != wanted.from_key || entry.from != wanted.from || entry.to() != located.to ||
      entry.payload_bytes > wanted.payload_bytes ||
      common_prefix(entry.tokens, tokens) != length(tokens)) {
    throw Error::failed("it is another entry");
  }
  return entry;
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
  const Entry entry = checked_header(in, located, prompt);
  Buffer payload = pool.allocate(entry.payload_bytes);
  read_payload(in, entry, payload.bytes());
  return payload;
}

Fetch::Fetch(std::vector<Located> entries, TokenView prompt, BufferPool& pool, Window window)
    : entries_(std::move(entries)),
      prompt_(prompt.begin(), prompt.end()),
      pool_(pool),
      window_(window) {
  while (readers_.size() < kReaders) {
    readers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

std::optional<Fetch::Result> Fetch::take() {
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

void Fetch::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto unread = [this] { return std::ranges::find_if(reads_, &Read::has_unread); };
  while (changed_.wait(lock, stop, [&] { return unread() != reads_.end() || may_open(); }) &&
         !stop.stop_requested()) {
    if (const auto read = unread(); read != reads_.end()) {
      read_stripe(*read, lock);
    } else {
      open_next(lock);
    }
  }
}

bool Fetch::may_open() const {
  const std::size_t next = taken_ + reads_.size();
  return next < entries_.size() &&
         (reads_.empty() || bytes_ahead_ + room_for(entries_[next]) <= window_.bytes);
}

// A span's buffer soon goes back, so it takes one of the size that the pool has in stock.
std::size_t Fetch::room_for(const Located& located) const {
  return located.entry.is_checkpoint ? located.entry.payload_bytes : window_.span_bytes;
}

void Fetch::open_next(std::unique_lock<std::mutex>& lock) {
  const Located& located = entries_[taken_ + reads_.size()];
  bytes_ahead_ += room_for(located);
  Read& read = reads_.emplace_back(Read{.result = {.located = &located}, .readers = 1});
  Entry entry;
  Buffer payload;
  read.result.fault = unlocked(lock, [&] {
    std::ifstream in = open_at(located, 0);
    entry = checked_header(in, located, prompt_);
    payload = pool_.allocate(
        std::max<std::size_t>(entry.payload_bytes, entry.is_checkpoint ? 0 : window_.span_bytes));
    payload.size = entry.payload_bytes;
  });
  read.sums.resize(chunks_in(payload.size));
  read.entry = std::move(entry);
  read.result.payload = std::move(payload);
  --read.readers;
  changed_.notify_all();
}

void Fetch::read_stripe(Read& read, std::unique_lock<std::mutex>& lock) {
  const std::size_t from = read.begun;
  const std::size_t bytes = std::min(kStripeBytes, read.result.payload.size - from);
  read.begun += bytes;
  ++read.readers;
  const auto fault = unlocked(lock, [&] {
    std::ifstream in = open_at(*read.result.located, read.entry.header_bytes() + from);
    read_chunks(in, read.result.payload.bytes().subspan(from, bytes),
                std::span(read.sums).subspan(from / kChunkBytes));
  });
  if (fault) read.result.fault = fault;
  --read.readers;
}

}  // namespace reprise::store
