#pragma once

#include <atomic>
#include <map>

#include "base/thread_pool.h"
#include "storage/chain.h"
#include "storage/s3/backoff.h"
#include "storage/s3/s3.h"

namespace reprise::storage {

// The last tier: entries in an S3 bucket that other servers write too, and whose rules may remove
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

  // Throws what address_of() does. `on_done` is called when a search has ended.
  Bucket(const BucketOptions& options, const std::function<void()>& on_done);
  ~Bucket() { stop_.request_stop(); }

  // These only queue their work. A search that fails, or takes over 2 s, finds nothing.
  std::future<std::vector<Located>> search(Wanted wanted);
  // Reports an entry that could not be read or loaded, and removes it if the store is not to blame.
  void discard(const Located& entry, const Fault& fault);

  // These wait for the store, so the engine's thread must not call them. The first three throw.
  // Entries come in order of `from`.
  std::vector<Located> find(const Wanted& wanted, const Timeout& timeout);
  void read(const S3::Range& range, const Timeout& timeout);
  // Removes the entries on the path that hold any of its tokens above `keep`, and these notes.
  void erase(Key root, TokenView tokens, Position keep, std::span<const Key> notes);
  // Those that it has, whole. Empty if it did not answer.
  std::optional<std::map<Key, std::string>> notes(std::span<const Key> names);

  S3& s3() { return s3_; }
  void report(const std::string& fault);
  int faults() const { return faults_; }

 private:
  template <typename Work>
  auto unless_down(const Timeout& timeout, Work work);
  void find_fork_positions(std::span<Located* const> spans, TokenView tokens,
                           const Timeout& timeout);
  Timeout short_timeout() const;

  S3 s3_;
  std::atomic<int> faults_ = 0;
  std::mutex mutex_;
  Backoff backoff_;
  std::string outage_;  // what began the backoff
  std::string last_fault_;
  std::stop_source stop_;
  ThreadPool workers_;  // last, so that they end first
};

// A note's object: its value, and a checksum that also covers its name.
std::string seal_note(Key name, const std::string& value);

}  // namespace reprise::storage
