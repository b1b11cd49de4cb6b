#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/key.h"
#include "base/producers.h"
#include "base/state_source.h"

namespace reprise::storage {

// Where the hashes of files are kept from one run to the next, so that the weights are read only
// once. The key is a hash of the file's stamp, and the value is the content's hash in hex.
struct HashMemory {
  std::function<std::optional<std::string>(Key)> get;
  std::function<void(Key, const std::string&)> put;
};

// Two names for a model with its settings.
struct Roots {
  // Covers everything that changes the model's state. Stored entries are named after it.
  Key exact;
  // Leaves out the version of llama.cpp. It recognises the same model in a slot file that another
  // version saved, whose tokens are of use although its state cannot be loaded.
  Key lineage;
};

// Computes the root: a hash of everything that changes a model's state, so that state is never
// loaded into another model. Files count by their content, not by their names.
//
// The scheduler owns it. Any thread may call it.
class ModelFingerprint {
 public:
  // `sources` are the model's files and the engine's key, which stands for the version of
  // llama.cpp. `settings` is a text that lists the options which change the state, such as the KV
  // types.
  ModelFingerprint(std::vector<StateSource> sources, std::string settings);

  // The first call hashes the files that `memory` does not know, which can take many seconds.
  // Throws an Error if a file cannot be read, or has changed since it was stamped.
  Roots roots(const std::optional<HashMemory>& memory = std::nullopt);

  // The engine's key among the sources, or zero.
  Key engine() const;
  // The exact root that this model would have under another engine. Returns nothing if the key is
  // this engine's or the hash of one of the model's files. Call it only after roots() has
  // succeeded.
  std::optional<Key> root_under(Key engine) const;

  // The back ends and kernels that this process's state may depend on: its own, and those of every
  // entry that it has loaded. They are not part of the root, so all back ends share one cache.
  Producers producers() const { return producers_; }
  void add_producers(Producers more) { producers_ |= more; }

 private:
  std::vector<StateSource> sources_;
  std::string settings_;
  std::mutex mutex_;
  std::vector<Key> sums_;  // the hash of each source
  std::optional<Roots> roots_;
  std::atomic<Producers> producers_ = 0;
};

}  // namespace reprise::storage
