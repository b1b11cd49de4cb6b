#pragma once

#include "storage/disk/clear_watch.h"
#include "storage/disk/folder_worker.h"
#include "storage/eraser.h"
#include "storage/model_fingerprint.h"
#include "storage/old_engines.h"
#include "storage/prefetch.h"
#include "storage/s3/bucket_options.h"
#include "storage/stored_notes.h"

namespace reprise::storage {

// Stores and finds cached state in the two tiers beyond RAM: the cache folder, and the S3 bucket if
// there is one. Blocks are written to the folder, and uploaded from there. A block is a span, the
// KV of a run of tokens, or a checkpoint, the recurrent or sliding-window state at one position.
//
// The scheduler owns it. Any thread may call it, and a call does not block unless its comment says
// so. Only the constructor and the Eraser throw. Any other fault is counted, logged and repaired
// where possible, and the caller sees a miss.
class TieredStore {
 public:
  // Opens the folder. The model's files are hashed, and the folder is checked, in the background.
  // Throws an Error only if the bucket's address is invalid. `fingerprint` must outlive the store.
  // `on_done` is called, on another thread, whenever queued work ends.
  TieredStore(
      const FolderOptions& options, ModelFingerprint& fingerprint,
      const std::optional<BucketOptions>& bucket = std::nullopt,
      const std::function<void()>& on_done = [] {});
  // Waits for the writes that are already queued. Uploads are abandoned: call flush() for those.
  ~TieredStore();

  StoredNotes& notes() { return notes_; }
  const OldEngines& old_engines() const { return old_engines_; }
  Eraser& eraser() { return eraser_; }

  // Looks up the entries that the disk has for a prompt. It does not block, and has no timeout.
  std::future<Chain> find_async(Tokens tokens, Scope scope);
  // Like find_async(), but it runs after the writes that are now queued.
  std::future<Chain> find_after_writes(Tokens tokens, Scope scope = {});
  // Asks the bucket for entries that would extend a disk which covers `covered` tokens, for a
  // prompt that would otherwise resume at `resume`. There must be a bucket. The future is not valid
  // while the model's files are still being hashed.
  std::future<std::vector<Located>> search_bucket(TokenView tokens, Scope scope, Position covered,
                                                  Position resume);
  // Returns the function with which a Prefetch lists the entries that take a sequence from `from`
  // to `resume`. They come from the disk, and from `in_bucket`, which is a search's result.
  Prefetch::Find finder(TokenView tokens, Scope scope, std::vector<Located> in_bucket,
                        Position from, Position resume, const StateShape& shape);
  // Counts a request as a use of `chain`, its look-up's result, so those entries are evicted later.
  void touch(TokenView tokens, Scope tenant, Chain chain);

  struct Write {
    std::uint64_t number = 0;  // a look-up whose Chain::as_of is at least this has seen the write
    std::future<bool> is_kept;
  };
  // Queues a block for the folder.
  Write write(Block block);
  // Reports an entry that could not be read or loaded. If the entry is at fault, it is removed.
  void discard(const Located& entry, const Fault& fault);
  // Counts and logs a fault that belongs to no entry.
  void report(const std::string& fault) { worker_.report(fault); }

  // The scope's entries on the disk, for the page. It blocks for 25 ms at most, and then returns
  // the previous snapshot. If the scope has none, it blocks for up to a second.
  TreeSnapshot snapshot(Scope scope);
  // Whether `reprise cache clear` has removed this model's entries since the last call. If so, the
  // queued writes are dropped. It blocks on the disk without a timeout.
  bool take_cleared();

  // Blocks until at most `bytes` are queued, and returns false on a timeout. 0 waits until idle.
  bool wait_for_queue(std::size_t bytes, std::chrono::milliseconds timeout) {
    return worker_.wait_for_queue(bytes, timeout);
  }
  // The server is stopping, so from now on another server's lock is waited for only briefly.
  void begin_shutdown() { worker_.folder().begin_shutdown(); }
  // Blocks until all that is queued is on the disk, and then up to 20 s for the uploads.
  void flush();

  // The folder, for reading its sizes and budgets.
  const Folder& folder() const { return worker_.folder(); }
  std::size_t queued_bytes() const { return worker_.queued_bytes(); }
  // See FolderWorker::seconds_behind.
  double seconds_behind() { return worker_.seconds_behind(); }
  int faults() const { return worker_.faults(); }
  // See FolderWorker::index_damages.
  int index_damages() const { return worker_.index_damages(); }
  // Null if there is no bucket.
  Bucket* bucket() { return bucket_.get(); }
  std::size_t bytes_uploaded() const;

 private:
  std::unique_ptr<Uploader> make_uploader();
  void start();
  Chain look_up(TokenView tokens, Scope scope);
  Key root_of(Scope scope) const { return within(scope, worker_.root()); }

  ModelFingerprint& fingerprint_;
  FolderWorker worker_;
  ClearWatch clear_watch_;
  std::unique_ptr<Bucket> bucket_;
  std::unique_ptr<Uploader> uploader_;
  StoredNotes notes_;
  OldEngines old_engines_;
  Eraser eraser_;

  // Writes are numbered from 1, in the order in which they are queued.
  std::atomic<std::uint64_t> last_write_queued_ = 0;
  std::atomic<std::uint64_t> last_write_ended_ = 0;
  std::atomic<std::uint64_t> last_write_dropped_ = 0;

  std::mutex snapshot_mutex_;
  Scope snapshot_scope_;
  std::shared_future<TreeSnapshot> next_snapshot_;
  std::chrono::steady_clock::time_point snapshot_deadline_;
  TreeSnapshot previous_snapshot_;
};

}  // namespace reprise::storage
