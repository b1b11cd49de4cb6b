#pragma once

#include <atomic>
#include <map>

#include "base/thread_pool.h"
#include "storage/chain.h"
#include "storage/s3/backoff.h"
#include "storage/s3/s3.h"

namespace reprise::storage {

// The farthest tier: entries in an S3 bucket. Other servers write to the bucket too, and its
// lifecycle rules may remove any object at any time. This class finds, reads and deletes objects,
// and Uploader writes them.
//
// TieredStore owns it. Any thread may call it. Faults are counted and logged. After the store
// itself has failed, searches and reads fail at once for a while, so that requests do not keep
// waiting for it.
class Bucket {
 public:
  // A prompt to look up.
  struct Wanted {
    Key root;
    Tokens tokens;
    Position since = 0;    // entries that start before this position are not needed
    Position covered = 0;  // the caller already has the spans up to this position
  };

  // Makes no request. Throws an Error if the address in `options` is invalid. `on_done` is called,
  // on another thread, whenever a search ends.
  Bucket(const BucketOptions& options, const std::function<void()>& on_done);
  ~Bucket() { stop_.request_stop(); }

  // Queues find() for another thread. A search that fails, or takes over 2 s, finds nothing.
  std::future<std::vector<Located>> search(Wanted wanted);
  // Reports an entry that could not be read or loaded. If the object itself is damaged, this queues
  // its removal.
  void discard(const Located& entry, const Fault& fault);

  // The next four methods block on the network, so do not call them on the engine's thread. All but
  // notes() throw an Error if the store fails.
  //
  // Returns the entries on the prompt's path, in order of `from`.
  std::vector<Located> find(const Wanted& wanted, const Timeout& timeout);
  // Reads part of an object. Throws a BadEntry if the object is missing or too short.
  void read(const S3::Range& range, const Timeout& timeout);
  // Removes the entries that hold any of this path's tokens after position `keep`, and these notes.
  void erase(Key root, TokenView tokens, Position keep, std::span<const Key> notes);
  // Returns those of the notes that the bucket has intact, or nothing if it did not answer.
  std::optional<std::map<Key, std::string>> notes(std::span<const Key> names);

  S3& s3() { return s3_; }
  // Counts a fault, and logs it unless it repeats the last one.
  void report(const std::string& fault);
  int faults() const { return faults_; }

 private:
  // Runs `work`, or throws at once during a backoff. An Error from `work` starts a backoff.
  template <typename Work>
  auto unless_down(const Timeout& timeout, Work work);
  void find_fork_positions(std::span<Located* const> spans, TokenView tokens,
                           const Timeout& timeout);
  Timeout short_timeout() const;

  S3 s3_;
  std::atomic<int> faults_ = 0;
  std::mutex mutex_;
  Backoff backoff_;
  std::string outage_;  // the message of the failure that began the backoff
  std::string last_fault_;
  std::stop_source stop_;  // cancels the searches at destruction
  ThreadPool workers_;     // last, so that they end before the other members go
};

// The content of a note's object: a checksum of the name and the value, in hex, and then the value.
std::string seal_note(Key name, const std::string& value);

}  // namespace reprise::storage
