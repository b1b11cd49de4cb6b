#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/key.h"

namespace reprise::storage {

class Bucket;
class FolderWorker;
class Uploader;

// One model's notes on the disk and in the bucket. A note is a small value that is stored by key
// beside the state, such as the tokens of a reply. NoteCache keeps the recent ones in memory.
//
// TieredStore owns it. Any thread may call it, but the engine's thread must not call get() or
// get_from_bucket(), which wait. Nothing throws: a note may vanish at any time, so a fault only
// looks like a missing note.
class StoredNotes {
 public:
  // `bucket` and `uploader` are null without a bucket. All three must outlive this.
  StoredNotes(FolderWorker& worker, Bucket* bucket, Uploader* uploader)
      : worker_(worker), bucket_(bucket), uploader_(uploader) {}

  // Reads a note from the disk, and waits up to ten seconds for it.
  std::optional<std::string> get(Key key);
  bool has_bucket() const { return bucket_ != nullptr; }
  // Asks the bucket for all the keys at once, and copies what it has to the disk. Returns nothing
  // if the bucket did not answer.
  std::optional<std::map<Key, std::string>> get_from_bucket(std::span<const Key> keys,
                                                            Key conversation);

  // Queues the write, unless the writer is backlogged. Erasing `conversation` removes the note.
  void put(Key key, std::string value, Key conversation = {});
  // Counts a use, so that the note is evicted later. Uses are collected in memory until
  // write_uses(), so that a use costs no write of its own.
  void touch(Key key);

  // The seconds to prefill one token, as an earlier run measured them, or 0. With them a server can
  // report the time that it saved before it has timed any prefill.
  double token_seconds() const { return token_seconds_; }
  void put_token_seconds(double seconds);

  // Only the writer's thread may call the rest.

  // Gets a note that all models share, such as a file's hash, and counts the use.
  std::optional<std::string> get_shared(Key name);
  // Reads the value for token_seconds(). It takes the root because it runs before the worker has
  // it.
  void load_token_seconds(Key root);
  // Records in the folder the uses that touch() has collected. Throws if the folder fails.
  void write_uses();

 private:
  // A note's name in the stores. It depends on the model's root, so models do not share notes.
  Key name_of(Key key) const;
  std::optional<std::string> query(Key name);
  void count_use(Key name);

  FolderWorker& worker_;
  Bucket* bucket_;
  Uploader* uploader_;
  std::atomic<double> token_seconds_ = 0;
  std::mutex mutex_;
  std::set<Key> used_names_;  // since the last write_uses()
};

}  // namespace reprise::storage
