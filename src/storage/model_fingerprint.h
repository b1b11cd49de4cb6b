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

// Keeps the hashes of files from one run to the next.
struct HashMemory {
  std::function<std::optional<std::string>(Key)> get;
  std::function<void(Key, const std::string&)> put;
};

struct Roots {
  Key exact;
  Key lineage;  // leaves the engine out: the same model, whose state another version cannot load
};

// The root key: a hash of everything that changes a model's state. Files count by their content,
// and not their names. Any thread may call it.
class ModelFingerprint {
 public:
  ModelFingerprint(std::vector<StateSource> sources, std::string settings);

  // The first call reads the files that `memory` does not know, which can take a while. Throws an
  // Error if one cannot be read, or has changed since its stamp.
  Roots roots(const std::optional<HashMemory>& memory = std::nullopt);

  // These only after roots().
  Key engine() const;
  // The root that the same model has under another engine. Empty for a key that is one of its own.
  std::optional<Key> root_under(Key engine) const;

  // What this process's state may have been computed by: its own devices and kernels, and those of
  // every entry that it has loaded. They are no part of the root, so all back ends share a cache.
  Producers producers() const { return producers_; }
  void add_producers(Producers more) { producers_ |= more; }

 private:
  std::vector<StateSource> sources_;
  std::string settings_;
  std::mutex mutex_;
  std::vector<Key> sums_;  // of the sources
  std::optional<Roots> roots_;
  std::atomic<Producers> producers_ = 0;
};

}  // namespace reprise::storage
