#include "store/fetch.h"

#include <cerrno>
#include <exception>
#include <fstream>
#include <utility>

#include "base/error.h"

namespace reprise::store {

Buffer read_checked(const Located& located, TokenView prompt, BufferPool& pool,
                    const std::stop_token& stop) {
  std::ifstream in(located.file, std::ios::binary);
  if (!in.seekg(static_cast<std::streamoff>(located.offset))) {
    throw Error::failed(errno == ENOENT ? kMissing : std::generic_category().message(errno));
  }
  const Entry entry = read_header(in);
  const Entry& wanted = located.entry;
  const TokenView tokens = slice(prompt, wanted.from, located.shared);
  if (entry.is_checkpoint != wanted.is_checkpoint || entry.root != wanted.root ||
      entry.from_key != wanted.from_key || entry.from != wanted.from || entry.to() != located.to ||
      entry.payload_bytes > wanted.payload_bytes ||
      common_prefix(entry.tokens, tokens) != length(tokens)) {
    throw Error::failed("it is another entry");
  }
  Buffer payload = pool.allocate(entry.payload_bytes);
  read_payload(in, entry, payload.bytes(), stop);
  return payload;
}

Fetch::Fetch(std::vector<Located> entries, TokenView prompt, BufferPool& pool, std::size_t window)
    : entries_(std::move(entries)),
      prompt_(prompt.begin(), prompt.end()),
      pool_(pool),
      window_(window) {
  constexpr std::size_t kReaders = 2;  // one can wait for the disk while the other checks
  while (readers_.size() < std::min(kReaders, entries_.size())) {
    readers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

std::optional<Fetch::Result> Fetch::take() {
  const std::scoped_lock lock(mutex_);
  auto next = ready_.extract(taken_);
  if (!next) return std::nullopt;
  bytes_ahead_ -= entries_[taken_++].entry.payload_bytes;
  changed_.notify_all();
  return std::move(next.mapped());
}

void Fetch::work(const std::stop_token& stop) {
  const auto may_go_on = [this] {
    return begun_ == entries_.size() || begun_ == taken_ ||
           bytes_ahead_ + entries_[begun_].entry.payload_bytes <= window_;
  };
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, may_go_on) && begun_ < entries_.size() &&
         !stop.stop_requested()) {
    const std::size_t index = begun_++;
    Result result{.located = &entries_[index]};
    bytes_ahead_ += result.located->entry.payload_bytes;
    lock.unlock();
    try {
      result.payload = read_checked(*result.located, prompt_, pool_, stop);
    } catch (const std::exception& error) {
      result.fault = error.what();
    }
    lock.lock();
    ready_[index] = std::move(result);
  }
}

}  // namespace reprise::store
