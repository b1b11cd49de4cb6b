#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <thread>

#include "storage/chain.h"
#include "storage/s3/backoff.h"
#include "storage/s3/s3.h"

namespace reprise::storage {

// A look-up in the bucket.
struct Search {
  struct Found {
    std::vector<Located> entries;
    double seconds = 0;
  };

  std::future<Found> found;  // ready within about two seconds of its turn
};

// The last home: entries in an S3 bucket that other servers write too, and whose rules may remove
// any of them at any time. This is the side that reads, and Uploader writes. A fault is counted and
// logged, and after one of the store's own it is left alone for a while. Any thread may call it.
class Bucket {
 public:
  struct Wanted {
    Key root;
    Tokens tokens;
    Position since = 0;    // entries that begin below this are of no interest
    Position covered = 0;  // nor are spans that end at or below this
  };

  // Throws what address_of() does.
  explicit Bucket(const BucketOptions& options);

  // These only queue their work. A search that fails finds nothing.
  Search search(Wanted wanted);
  // Reports an entry that could not be read or loaded, and removes it if the store is not to blame.
  void discard(const Located& entry, const std::string& why);

  // These wait for the store, so the engine's thread must not call them. The first two throw.
  // Entries come in order of `from`.
  std::vector<Located> find(const Wanted& wanted, const Patience& patience);
  void read(const S3::Range& range, const Patience& patience);
  // Those that it has, whole. Empty if it did not answer.
  std::optional<std::map<Key, std::string>> notes(std::span<const Key> names);

  S3& s3() { return s3_; }
  bool is_down() const;
  void report(const std::string& fault);
  int faults() const { return faults_; }

 private:
  using Task = std::packaged_task<void(std::stop_token)>;

  template <typename Work>
  auto unless_down(const Patience& patience, Work work);
  void read_tokens(std::span<Located* const> spans, TokenView tokens, const Patience& patience);
  void queue(Task task);
  void run(const std::stop_token& stop);

  S3 s3_;
  std::atomic<int> faults_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Task> tasks_;
  Backoff backoff_;
  std::string outage_;  // what began the backoff
  std::string last_fault_;
  std::vector<std::jthread> workers_;  // last, so that they end first
};

// A note's object: its value, and a checksum that also covers its name.
std::string seal_note(Key name, const std::string& value);

}  // namespace reprise::storage
