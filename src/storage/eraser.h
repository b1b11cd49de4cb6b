#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "storage/chain.h"

namespace reprise::storage {

class Bucket;
class FolderWorker;
class ModelFingerprint;
class OldEngines;
class Uploader;

// Erases conversations from the disk and the bucket.
//
// TieredStore owns it. Any thread may call it. last_fork() and erase() block without a timeout, so
// do not call them on the engine's thread. They throw an Error if a store fails. Part of the
// conversation may be gone by then, and calling again erases the rest.
class Eraser {
 public:
  // `bucket` and `uploader` are null without a bucket. All must outlive this.
  Eraser(FolderWorker& worker, const ModelFingerprint& fingerprint, const OldEngines& old_engines,
         Bucket* bucket, Uploader* uploader)
      : worker_(worker),
        fingerprint_(fingerprint),
        old_engines_(old_engines),
        bucket_(bucket),
        uploader_(uploader) {}

  // The last position before `limit` where another stored path leaves this one.
  Position last_fork(TokenView tokens, Scope scope, Position limit);
  // Erases the path after position `keep` with every branch there, whichever version of llama.cpp
  // wrote it, and the conversation's notes. `head` replaces a span that crosses `keep`, as in
  // Folder::erase.
  void erase(TokenView tokens, Scope scope, Position keep, std::optional<Block> head,
             Key conversation);
  // Queues the erasure of every path that starts with the same token as this one. It happens after
  // the writes that are already queued, and before later ones. A failure is only logged.
  void erase_later(Tokens tokens, Scope scope);

 private:
  using RootedPaths = std::vector<std::pair<Key, Tokens>>;

  // What has been erased from the folder, and may still be in the bucket. It is kept until the
  // bucket has erased it, because a retry could no longer learn of it from the folder.
  struct BucketErasure {
    RootedPaths paths;
    Position keep = 0;
    std::vector<Key> notes;
  };

  void run_on_writer(const std::function<void()>& work);
  RootedPaths erase_from_folder(Key root, TokenView tokens, Position keep,
                                const std::optional<Block>& head);
  void erase_from_bucket(BucketErasure erasure);

  FolderWorker& worker_;
  const ModelFingerprint& fingerprint_;
  const OldEngines& old_engines_;
  Bucket* bucket_;
  Uploader* uploader_;
  std::mutex mutex_;
  std::list<BucketErasure> unfinished_;
};

}  // namespace reprise::storage
