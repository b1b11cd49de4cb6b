#pragma once

#include <functional>
#include <list>
#include <optional>

#include "storage/s3/bucket.h"

namespace reprise::storage {

// Copies to the bucket what the folder has and the bucket lacks, on a thread of its own. It is told
// only of paths and sends the folder's files, so a slow bucket holds up no write and no memory. A
// failure is reported to the bucket, and tried again later. Any thread may call it.
class Uploader {
 public:
  struct FolderAccess {
    std::function<Chain(Key root, TokenView tokens)> find;
    std::function<void(const Located&, const Fault&)> discard;
  };

  // `bucket` must outlive it.
  Uploader(Bucket& bucket, FolderAccess folder);

  // These only queue their work. The oldest is dropped when too much waits.
  void add(Key root, Tokens tokens);
  void add_note(Key name, std::string value);

  // Drops the `unwanted` notes from the queue. Then it blocks until the queue is empty, for 20 s at
  // most, and not at all while the bucket is failing.
  void wait(std::span<const Key> unwanted = {});

  // Abandons the uploads and ends the thread. Other calls stay safe, but nothing more is sent.
  void stop();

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
  bool is_busy_ = false;
  Backoff backoff_;  // its own, as a store may take reads and refuse writes
  std::jthread thread_;
};

}  // namespace reprise::storage
