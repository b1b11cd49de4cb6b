#pragma once

#include <list>
#include <set>

#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "storage/disk/clear.h"
#include "storage/disk/folder.h"
#include "storage/model_fingerprint.h"
#include "storage/prefetch.h"
#include "storage/s3/bucket_options.h"

namespace reprise::storage {

class Uploader;

// The tiers beyond RAM: a cache folder behind a writer thread, and the bucket if there is one. Any
// thread may call it. Only erasing throws: any other fault is counted, logged and mended where it
// can be, and the caller sees a miss.
class TieredStore {
 public:
  // Opens the folder and says so in the log. The weights are hashed, and the folder is checked, in
  // the background. `fingerprint` must outlive it. `on_done` is called whenever queued work ends.
  TieredStore(
      const FolderOptions& options, ModelFingerprint& fingerprint,
      const std::optional<BucketOptions>& bucket = std::nullopt,
      const std::function<void()>& on_done = [] {});
  // Finishes the writes that are queued.
  ~TieredStore();

  // These wait for the disk, though not for long, so the engine's thread must not call them.

  // What the disk has. Empty if it did not answer: then ask with find_again().
  std::optional<Chain> find(TokenView tokens, Scope scope = {});
  std::optional<std::string> note(Key key);
  // Those that the bucket has, asked for all at once. The folder keeps them too. Empty if it did
  // not answer.
  std::optional<std::map<Key, std::string>> notes_from_bucket(std::span<const Key> keys,
                                                              Key conversation);
  // Within 25 ms, or else as it was drawn before.
  TreeSnapshot draw(Scope scope);

  // Nor these, which take as long as the stores do.

  // As Folder's.
  Position last_fork(TokenView tokens, Scope scope, Position limit);
  // In both tiers, and whatever engine wrote it. The conversation's notes go too.
  void erase(TokenView tokens, Scope scope, Position keep, std::optional<Block> head,
             Key conversation);
  // Whether `reprise cache clear` has taken this model's entries since the last call. The writes
  // that are queued are then dropped.
  bool take_cleared();
  // Whether the queue got down to this many bytes in time. Waiting for 0 waits until it is idle.
  bool wait_for_queue(std::size_t bytes, std::chrono::milliseconds patience);

  // These only queue their work.

  struct Write {
    std::uint64_t number = 0;  // Chain::as_of reaches it when it has ended
    std::future<bool> is_kept;
  };
  Write write(Block block);
  // Erases every path that shares its first token with this one, from both tiers. In the folder,
  // that happens after the writes that are queued and before later ones. A failure is only logged.
  void erase_later(Tokens tokens, Scope scope);
  // As find(), behind the writes that are queued.
  std::future<Chain> find_later(Tokens tokens, Scope scope = {});
  // As find(), however long the disk takes.
  std::future<Chain> find_again(Tokens tokens, Scope scope);
  // For how long the oldest unanswered read has waited. Infinite while new weights are hashed,
  // since the disk seldom has state for those.
  double seconds_behind();
  // Counts a request for these tokens, of which the disk has `chain`.
  void touch(TokenView tokens, Scope tenant, Chain chain);
  // Asks the bucket what it adds to a disk that covers this much, for a prompt that would resume at
  // `resume`. Not valid while the model's files are still being hashed.
  std::future<std::vector<Located>> search_bucket(TokenView tokens, Scope scope, Position covered,
                                                  Position resume);
  // For a Prefetch: as Chain::between, of the disk and what a search found in the bucket.
  Prefetch::Find finder(TokenView tokens, Scope scope, std::vector<Located> in_bucket,
                        Position from, Position resume, const StateShape& shape);
  // The recent conversations of a scope that only another engine's entries hold, within `room`.
  std::future<std::vector<Tokens>> find_outdated(Scope scope, Position room);
  // For the next start, which reports the time saved before it has timed any prefill.
  void note_prefill_seconds(double token);
  void put_note(Key key, std::string value, Key conversation = {});
  // Counts a use of the note, which the folder learns of with its next change.
  void touch_note(Key key);
  // Reports an entry that could not be read or loaded, and removes it if the fault is its own.
  void discard(const Located& entry, const Fault& fault);
  void report(const std::string& fault);
  // The server is stopping: as Folder::hurry.
  void hurry() { folder_.hurry(); }

  // Only its figures may be read.
  const Folder& folder() const { return folder_; }
  std::size_t queued_bytes() const { return queued_bytes_; }
  // For a token, as last noted. 0 if that is not known.
  double prefill_seconds() const { return prefill_seconds_; }
  int faults() const { return faults_; }
  // Null if there is none.
  Bucket* bucket() { return bucket_.get(); }
  std::size_t bytes_uploaded() const;

 private:
  template <typename Work>
  auto queue(std::size_t bytes, Work work);
  template <typename Work>
  auto read_index(Work work);
  template <typename Work>
  auto read(Work work);
  template <typename Work>
  auto read_within(double patience, Work work);
  template <typename Work>
  void erase_step(Work work);
  void start();
  void mend();
  void record_note_uses();
  using RootedPaths = std::vector<std::pair<Key, Tokens>>;
  RootedPaths erase_from_folder(Key root, TokenView tokens, Position keep,
                                const std::optional<Block>& head);
  struct Erasure;
  void erase_from_bucket(Erasure erasure);
  Chain look_up(TokenView tokens, Scope scope);
  bool guarded(const std::function<void()>& work);
  bool is_ready_within(std::chrono::milliseconds patience);

  ModelFingerprint& fingerprint_;
  Folder folder_;
  ClearWatch clear_watch_;
  std::atomic<int> faults_ = 0;
  std::atomic<bool> damaged_ = false;
  std::atomic<bool> is_hashing_ = false;
  std::atomic<std::uint64_t> writes_queued_ = 0;
  std::atomic<std::uint64_t> writes_ended_ = 0;
  std::atomic<std::uint64_t> writes_dropped_ = 0;  // up to this number
  std::atomic<std::size_t> queued_bytes_ = 0;      // the running task's too
  std::atomic<int> queued_tasks_ = 0;
  std::atomic<double> prefill_seconds_ = 0;
  Stopwatch age_;

  std::atomic<bool> ready_ = false;  // these two are known, and never change again
  Key root_;
  std::vector<Key> other_roots_;  // of the same model, if other engines have served it

  std::mutex mutex_;
  std::condition_variable changed_;
  bool started_ = false;        // with or without a root
  std::list<Stopwatch> reads_;  // that have not ended, the oldest first
  std::set<Key> used_notes_;    // by name
  std::string last_fault_;
  std::shared_future<TreeSnapshot> drawing_;
  Scope drawing_scope_;
  TreeSnapshot drawn_;  // the one before, for the same scope

  // What the folder has lost and the bucket may still have. A second try after a failure could not
  // learn of it from the folder.
  struct Erasure {
    RootedPaths paths;
    Position keep = 0;
    std::vector<Key> notes;
  };
  std::mutex erasures_mutex_;
  std::list<Erasure> erasures_;

  std::unique_ptr<Bucket> bucket_;
  std::unique_ptr<Uploader> uploader_;  // after all that it calls
  ThreadPool writer_;
  ThreadPool readers_{2};
};

}  // namespace reprise::storage
