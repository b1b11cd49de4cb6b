#pragma once

#include <future>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::storage {

class FolderWorker;
class ModelFingerprint;

// The entries that other versions of llama.cpp wrote to the folder for the same model. Their state
// cannot be loaded, but their tokens can be read. Reprise uses them to explain a miss after an
// upgrade, to prefill those conversations again in idle time, and to erase them on request.
//
// TieredStore owns it. The writer calls discover() before the worker has its root. From then on it
// does not change, and any thread may call it.
class OldEngines {
 public:
  explicit OldEngines(FolderWorker& worker) : worker_(worker) {}

  // Finds the engines that have used the folder. Each has left a note whose value is its own key.
  void discover(const ModelFingerprint& fingerprint);
  // The root that the model has under each of them.
  const std::vector<Key>& roots() const { return roots_; }

  // The most tokens at the start of this prompt that one of them has stored. It blocks on the disk
  // and throws as FolderLookup::find does, so only the worker's threads call it.
  Position covered(TokenView tokens, Scope scope) const;
  // Queues a search for the scope's recent conversations that only an old engine has stored, up to
  // `most_tokens` in all. Each ends before its first image, since the image's file is not stored.
  std::future<std::vector<Tokens>> find_conversations(Scope scope, Position most_tokens) const;

 private:
  FolderWorker& worker_;
  std::vector<Key> roots_;
};

}  // namespace reprise::storage
