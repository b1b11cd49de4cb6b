#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/stopwatch.h"
#include "storage/disk/folder.h"
#include "storage/model_fingerprint.h"
#include "storage/s3/bucket_options.h"

namespace reprise::storage {

class Uploader;

struct DiskUse {
  std::size_t bytes = 0;
  std::size_t budget = 0;
  std::size_t bytes_written = 0;  // by this process
  int faults = 0;
};

// The disk home: a cache folder behind a writer thread, and the way to the bucket if there is one.
// Nothing here throws. A fault is counted, logged and mended where it can be, and the caller sees a
// miss.
class Disk {
 public:
  // Set when a write is not kept, so that its sender can spare itself those that build on it.
  using Refusal = std::shared_ptr<std::atomic<bool>>;

  // Opens the folder and says so in the log. The weights are hashed, and the folder is checked, in
  // the background. `identity` must outlive the disk.
  Disk(const FolderOptions& options, ModelFingerprint& identity,
       const std::optional<BucketOptions>& bucket = std::nullopt);
  // Finishes the writes that are queued.
  ~Disk();

  // These wait for the disk, so the engine's thread must not call them.
  Chain find(TokenView tokens, Scope scope = {});
  // The same, without counting as a use of what it finds.
  Chain peek(TokenView tokens, Scope scope);
  TreeSnapshot draw(Scope scope);
  DiskUse use();
  std::optional<std::string> note(Key key);
  // Those that the bucket has, asked for all at once. The folder keeps them too. Empty if it did
  // not answer.
  std::optional<std::map<Key, std::string>> notes_from_bucket(std::span<const Key> keys);

  // These only queue their work.
  // Returns the write's number, which Chain::as_of reaches when it has ended. One thread writes.
  std::uint64_t write(Piece piece, Refusal refusal);
  // The same as find(), behind the writes that are queued.
  std::future<Chain> find_later(Tokens tokens, Scope scope = {});
  // Asks the bucket what it adds to a chain that covers this much, for a prompt that would resume
  // at `resume`. Null if there is none, or the model's files are still being hashed.
  std::shared_ptr<Search> search_bucket(TokenView tokens, Scope scope, Position covered,
                                        Position resume);
  void put_note(Key key, std::string value);
  void erase(Tokens path, Scope scope);
  // Reports an entry that could not be read or loaded, and removes it.
  void discard(const Located& entry, const std::string& why);

  void report(const std::string& fault);
  void report_of_bucket(const std::string& fault);
  int faults() const { return faults_; }
  bool has_bucket() const { return bucket_ != nullptr; }
  // Only its writes and faults are known.
  DiskUse bucket_use() const;
  bool is_ready() const { return ready_; }
  double share_of_writes_left() const { return folder_.share_of_writes_left(); }
  // Whether the queue got down to this many bytes in time. Waiting for 0 waits until it is idle.
  bool wait_for_queue(std::size_t bytes, std::chrono::milliseconds patience);

 private:
  struct Task {
    std::function<void()> work;
    std::size_t bytes = 1;
  };

  void queue(Task task);
  void run();
  void start();
  void open_bucket(const BucketOptions& options);
  bool guarded(const std::function<void()>& work);
  std::optional<Key> root_within(std::chrono::milliseconds patience);

  ModelFingerprint& identity_;
  Folder folder_;
  std::atomic<int> faults_ = 0;
  std::atomic<bool> ready_ = false;  // the root is known
  std::atomic<bool> damaged_ = false;
  std::atomic<std::uint64_t> writes_ended_ = 0;
  std::uint64_t writes_queued_ = 0;
  Stopwatch age_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  std::size_t queued_bytes_ = 0;  // the running task's too
  std::optional<Key> root_;
  bool started_ = false;  // with or without a root
  bool stopping_ = false;
  std::string last_fault_;
  std::unique_ptr<Bucket> bucket_;
  std::unique_ptr<Uploader> uploader_;  // after all that it calls
  std::thread writer_;
};

}  // namespace reprise::storage
