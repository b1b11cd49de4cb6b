// Checksums detect accidents but not forgeries, so whoever can write to the bucket is trusted.
#include "storage/s3/bucket.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/tree_snapshot.h"
#include "storage/s3/object_names.h"

namespace reprise::storage {
namespace {

constexpr std::size_t kWorkers = 4;         // searches that can run at once
constexpr std::size_t kHeadersAtOnce = 64;  // requests in one round of find()
// Thousands of conversations may leave a shared system prompt at one position. Of the spans that
// start there, only this many have their headers read.
constexpr std::size_t kMostForksAtOnePosition =
    64;  // forks that are read, of those that begin at one position
constexpr std::size_t kChecksumChars = 32;  // at the start of a note's object

}  // namespace

Bucket::Bucket(const BucketOptions& options, const std::function<void()>& on_done)
    : s3_(options), workers_(kWorkers, on_done) {}

// For calls that a request may be waiting for.
Timeout Bucket::short_timeout() const {
  return {.deadline = Timeout::Clock::now() + std::chrono::seconds(2), .stop = stop_.get_token()};
}

template <typename Work>
auto Bucket::unless_down(const Timeout& timeout, Work work) {
  if (const std::scoped_lock lock(mutex_); backoff_.is_on()) throw Error::failed(outage_);
  try {
    return work();
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!timeout.stop.stop_requested()) backoff_.fail();
    outage_ = error.what();
    throw;
  }
}

std::future<std::vector<Located>> Bucket::search(Wanted wanted) {
  return workers_.submit([this, wanted = std::move(wanted)]() -> std::vector<Located> {
    const Timeout timeout = short_timeout();  // time in the queue is not the store's fault
    try {
      return unless_down(timeout, [&] { return find(wanted, timeout); });
    } catch (const std::exception& error) {
      report(std::string("cannot look up a prompt: ") + error.what());
      return {};
    }
  });
}

std::vector<Located> Bucket::find(const Wanted& wanted, const Timeout& timeout) {
  const auto list = [&](std::span<const S3::Query> queries) { return s3_.list(queries, timeout); };
  std::vector<Located> entries = ObjectNames(wanted.root, wanted.tokens).find(wanted.since, list);
  std::ranges::sort(entries, {}, [](const Located& one) { return one.entry.from; });

  // A name shows whether a whole span is on the path. If a span forks from the path, only its
  // header shows how much of it can be used. So choose the forks that could reach past what is
  // known.
  const Position known_end = covered_by(entries, wanted.covered);
  std::vector<Located*> forks;
  for (Located& one : entries) {
    one.bucket = this;
    const bool may_add = one.shared < one.to && std::min(one.to, length(wanted.tokens)) > known_end;
    const bool is_crowded =
        forks.size() >= kMostForksAtOnePosition &&
        forks[forks.size() - kMostForksAtOnePosition]->entry.from == one.entry.from;
    if (may_add && !is_crowded) forks.push_back(&one);
  }
  // Where a template rewrites history, each turn leaves a fork, so there can be many. If there is
  // no time for all, the earliest are of most use. Stop when less than two rounds' time is left.
  for (std::span left(forks); !left.empty();) {
    const auto begun = Timeout::Clock::now();
    const std::size_t count = std::min(kHeadersAtOnce, left.size());
    find_fork_positions(left.first(count), wanted.tokens, timeout);
    left = left.subspan(count);
    const auto now = Timeout::Clock::now();
    if (timeout.deadline - now < 2 * (now - begun)) break;
  }
  return entries;
}

// Reads each span's header, and sets `shared` to the position where the span leaves the prompt.
void Bucket::find_fork_positions(std::span<Located* const> spans, TokenView tokens,
                                 const Timeout& timeout) {
  std::vector<std::string> headers(spans.size());
  std::vector<S3::Range> ranges;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    headers[i].resize(header_bytes(spans[i]->to - spans[i]->entry.from));
    ranges.push_back({spans[i]->file.string(), 0, {std::as_writable_bytes(std::span(headers[i]))}});
  }
  const auto faults = s3_.read(ranges, timeout);
  for (std::size_t i = 0; i < spans.size(); ++i) {
    Located& span = *spans[i];
    try {
      if (faults[i]) throw BadEntry(*faults[i]);
      std::istringstream in(headers[i]);
      const Tokens own = read_header(in, span, tokens).tokens;
      const Position same = common_prefix(own, tokens.subspan(span.entry.from));
      const TokenView rest = slice(own, same, std::min(length(own), same + kExcerptTokens));
      span.shared = span.entry.from + same;
      span.other_branch.assign(rest.begin(), rest.end());
    } catch (const Error& error) {
      discard(span, Fault(error));
    }
  }
}

void Bucket::read(const S3::Range& range, const Timeout& timeout) {
  const auto faults = unless_down(timeout, [&] { return s3_.read({&range, 1}, timeout); });
  if (faults[0]) throw BadEntry(*faults[0]);
}

void Bucket::erase(Key root, TokenView tokens, Position keep, std::span<const Key> notes) {
  const Wanted wanted{root, {tokens.begin(), tokens.end()}, std::max(0, keep - kSpanTokens)};
  for (const Located& entry : find(wanted, {})) {
    if (entry.shared > keep) s3_.remove(entry.file.string(), {});
  }
  for (const Key name : notes) s3_.remove(note_key(name), {});
}

std::optional<std::map<Key, std::string>> Bucket::notes(std::span<const Key> names) {
  std::vector<std::string> keys;
  for (const Key name : names) keys.push_back(note_key(name));
  std::map<Key, std::string> notes;
  try {
    const Timeout timeout = short_timeout();
    const auto sealed = unless_down(timeout, [&] { return s3_.get(keys, timeout); });
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string value = sealed[i].substr(std::min(kChecksumChars, sealed[i].size()));
      if (sealed[i] == seal_note(names[i], value)) {
        notes[names[i]] = value;
      } else if (!sealed[i].empty()) {
        report("cannot use " + keys[i] + ": " + kWrongSum);
      }
    }
  } catch (const std::exception& error) {
    report(std::string("cannot look up replies: ") + error.what());
    return std::nullopt;
  }
  return notes;
}

void Bucket::discard(const Located& entry, const Fault& fault) {
  report("cannot use " + entry.file.string() + ": " + fault.why);
  if (!fault.is_in_entry || fault.why == kMissing) return;
  workers_.submit([this, key = entry.file.string()] {
    try {
      s3_.remove(key, {.deadline = short_timeout().deadline});
    } catch (const Error& error) {
      report(std::string("cannot remove a damaged entry: ") + error.what());
    }
  });
}

void Bucket::report(const std::string& fault) {
  const int count = ++faults_;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_fault_, fault) != fault) {
    spdlog::warn("shared cache miss {}: {}", count, fault);
  }
}

std::string seal_note(Key name, const std::string& value) {
  return combine(name, hash(value)).hex() + value;
}

}  // namespace reprise::storage
