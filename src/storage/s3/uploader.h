#pragma once

#include <functional>
#include <list>
#include <optional>

#include "storage/s3/bucket.h"

namespace reprise::storage {

// Copies to the bucket the entries that the cache folder has and the bucket lacks, and new notes,
// on a thread of its own. It is told only which token paths to look at, and sends the folder's
// files. So a slow bucket delays no write to the disk and holds no state in memory.
//
// TieredStore owns it. Any thread may call it. Nothing throws: a failure is counted by
// Bucket::report, and the upload is tried again later.
class Uploader {
 public:
  // How the uploader's thread looks up a path in the folder, and reports a file that is damaged.
  struct FolderAccess {
    std::function<Chain(Key root, TokenView tokens)> find;
    std::function<void(const Located&, const Fault&)> discard;
  };

  // `bucket` must outlive this object.
  Uploader(Bucket& bucket, FolderAccess folder);

  // These two queue a path's entries, or a note, and return at once. If too many wait, the oldest
  // is dropped.
  void add(Key root, Tokens tokens);
  void add_note(Key name, std::string value);

  // Drops the `unwanted` notes from the queue. Then blocks until the queue is empty, for 20 s at
  // most, and not at all while the bucket is failing.
  void wait(std::span<const Key> unwanted = {});

  // Abandons the uploads and ends the thread. Other calls stay safe, but nothing more is sent.
  void stop();

  // The size of the entries that have been uploaded.
  std::size_t bytes_written() const { return bytes_written_; }

 private:
  struct PendingPath {
    Key root;
    Tokens tokens;

    Position shared_tokens(const PendingPath& other) const {
      return root == other.root ? common_prefix(tokens, other.tokens) : 0;
    }
  };

  using PendingNotes = std::list<std::pair<Key, std::string>>;

  void run(const std::stop_token& stop);
  void queue(PendingPath path);
  void send_notes(const PendingNotes& notes, const Timeout& timeout);
  bool send_some(const PendingPath& path, const Timeout& timeout);
  bool has_other_work();

  Bucket& bucket_;
  FolderAccess folder_;
  std::atomic<std::size_t> bytes_written_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<PendingPath> paths_;
  PendingNotes notes_;
  bool is_busy_ = false;  // the thread is sending something that it took from the queues
  // Separate from Bucket's, because a store may serve reads and refuse writes.
  Backoff backoff_;
  std::jthread thread_;
};

}  // namespace reprise::storage
