#pragma once

#include <future>
#include <vector>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise::storage {

class FolderWorker;
class ModelFingerprint;

// The entries that other versions of llama.cpp wrote to the cache folder for the same model. Their
// state cannot be loaded, but their tokens can be read. Reprise uses them to explain a miss after
// an upgrade, to prefill those conversations again in idle time, and to erase them on request.
//
// TieredStore owns it. FolderWorker's writer thread calls discover() before finish_start(). From
// then on this object does not change, and any thread may call it.
class OldEngines {
 public:
  explicit OldEngines(FolderWorker& worker) : worker_(worker) {}

  // Finds the engines that have used the folder. Each has left a note whose value is its own key.
  void discover(const ModelFingerprint& fingerprint);
  // The model's root, the hash that its entries are named after, under each of those engines.
  const std::vector<Key>& roots() const { return roots_; }

  // The most tokens at the start of this prompt that an old engine has stored. It blocks on the
  // disk without a timeout, and throws if the index fails.
  Position covered(TokenView tokens, Scope scope) const;
  // Queues a search for the scope's recent conversations that only an old engine has stored, up to
  // `most_tokens` in all. Each ends before its first image, since the image's file is not stored.
  std::future<std::vector<Tokens>> find_conversations(Scope scope, Position most_tokens) const;

 private:
  FolderWorker& worker_;
  std::vector<Key> roots_;
};

}  // namespace reprise::storage
