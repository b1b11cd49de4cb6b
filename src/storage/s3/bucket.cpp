#include "storage/s3/bucket.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "base/tree_snapshot.h"
#include "storage/s3/object_names.h"

namespace reprise::storage {
namespace {

constexpr std::size_t kWorkers = 4;
constexpr std::size_t kWave = 64;        // headers that are read at once
constexpr std::size_t kMostRivals = 64;  // forks that are read, of those that begin at one position
constexpr std::size_t kSealChars = 32;

Patience for_a_lookup() {
  return {.deadline = Patience::Clock::now() + std::chrono::seconds(2)};
}

}  // namespace

Bucket::Bucket(const BucketOptions& options) : s3_(options) {
  spdlog::info("shared cache: {}; whoever can read it can read your prompts", options.url);
  while (workers_.size() < kWorkers) {
    workers_.emplace_back([this](const std::stop_token& stop) { run(stop); });
  }
}

template <typename Work>
auto Bucket::unless_down(const Patience& patience, Work work) {
  if (const std::scoped_lock lock(mutex_); backoff_.is_on()) throw Error::failed(outage_);
  try {
    return work();
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!patience.stop.stop_requested()) backoff_.fail();
    outage_ = error.what();
    throw;
  }
}

Search Bucket::search(Wanted wanted) {
  std::promise<Search::Found> promise;
  Search search{promise.get_future()};
  queue(Task([this, wanted = std::move(wanted),
              promise = std::move(promise)](std::stop_token stop) mutable {
    Patience patience = for_a_lookup();  // time in the queue is not the store's fault
    patience.stop = std::move(stop);
    Search::Found found;
    try {
      const Stopwatch watch;
      found = {unless_down(patience, [&] { return find(wanted, patience); }), watch.seconds()};
    } catch (const std::exception& error) {
      report(std::string("cannot look up a prompt: ") + error.what());
    }
    promise.set_value(std::move(found));
  }));
  return search;
}

std::vector<Located> Bucket::find(const Wanted& wanted, const Patience& patience) {
  const auto list = [&](std::span<const S3::Query> queries) { return s3_.list(queries, patience); };
  std::vector<Located> entries = ObjectNames(wanted.root, wanted.tokens).find(wanted.since, list);
  std::ranges::sort(entries, {}, [](const Located& one) { return one.entry.from; });

  const Position sure = reach(entries, wanted.covered);
  std::vector<Located*> forks;
  for (Located& one : entries) {
    one.bucket = this;
    const bool may_add = one.shared < one.to && std::min(one.to, length(wanted.tokens)) > sure;
    const bool is_crowded = forks.size() >= kMostRivals &&
                            forks[forks.size() - kMostRivals]->entry.from == one.entry.from;
    if (may_add && !is_crowded) forks.push_back(&one);
  }
  // Where a template rewrites history, each turn leaves a fork. If there is no time for all, the
  // lowest are of most use.
  for (std::span left(forks); !left.empty();) {
    const auto begun = Patience::Clock::now();
    const std::size_t count = std::min(kWave, left.size());
    read_tokens(left.first(count), wanted.tokens, patience);
    left = left.subspan(count);
    const auto now = Patience::Clock::now();
    if (patience.deadline - now < 2 * (now - begun)) break;
  }
  return entries;
}

// Finds where each span leaves the prompt.
void Bucket::read_tokens(std::span<Located* const> spans, TokenView tokens,
                         const Patience& patience) {
  std::vector<std::string> headers(spans.size());
  std::vector<S3::Range> ranges;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    headers[i].resize(header_bytes(spans[i]->to - spans[i]->entry.from));
    ranges.push_back({spans[i]->file.string(), 0, {std::as_writable_bytes(std::span(headers[i]))}});
  }
  const auto faults = s3_.read(ranges, patience);
  for (std::size_t i = 0; i < spans.size(); ++i) {
    Located& span = *spans[i];
    try {
      if (faults[i]) throw Error::failed(*faults[i]);
      std::istringstream in(headers[i]);
      const Tokens own = read_header(in, span, tokens).tokens;
      const Position same = common_prefix(own, tokens.subspan(span.entry.from));
      const TokenView rest = slice(own, same, std::min(length(own), same + kExcerptTokens));
      span.shared = span.entry.from + same;
      span.other_way.assign(rest.begin(), rest.end());
    } catch (const Error& error) {
      discard(span, error.what());
    }
  }
}

void Bucket::read(const S3::Range& range, const Patience& patience) {
  const auto faults = unless_down(patience, [&] { return s3_.read({&range, 1}, patience); });
  if (faults[0]) throw Error::failed(*faults[0]);
}

std::optional<std::map<Key, std::string>> Bucket::notes(std::span<const Key> names) {
  std::vector<std::string> keys;
  for (const Key name : names) keys.push_back(note_key(name));
  std::map<Key, std::string> notes;
  try {
    const Patience patience = for_a_lookup();
    const auto sealed = unless_down(patience, [&] { return s3_.get(keys, patience); });
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string value = sealed[i].substr(std::min(kSealChars, sealed[i].size()));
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

void Bucket::discard(const Located& entry, const std::string& why) {
  report("cannot use " + entry.file.string() + ": " + why);
  if (!is_damage(why) || is_down()) return;
  queue(Task([this, key = entry.file.string()](std::stop_token stop) {
    try {
      s3_.remove(key, {.deadline = for_a_lookup().deadline, .stop = std::move(stop)});
    } catch (const Error& error) {
      report(std::string("cannot remove a damaged entry: ") + error.what());
    }
  }));
}

bool Bucket::is_down() const {
  const std::scoped_lock lock(mutex_);
  return backoff_.is_on();
}

void Bucket::report(const std::string& fault) {
  const int count = ++faults_;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_fault_, fault) != fault) {
    spdlog::warn("shared cache miss {}: {}", count, fault);
  }
}

void Bucket::queue(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void Bucket::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !tasks_.empty(); })) {
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task(stop);
    lock.lock();
  }
}

std::string seal_note(Key name, const std::string& value) {
  return combine(name, hash(value)).hex() + value;
}

}  // namespace reprise::storage
