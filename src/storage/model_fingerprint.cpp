#include "storage/model_fingerprint.h"

#include <utility>

#include "base/error.h"
#include "storage/entry.h"

namespace reprise::storage {
namespace {

void require_unchanged(const StampedFile& file) {
  if (stamped(file.path).stamp == file.stamp) return;
  throw Error::failed(file.path.string() + " has changed since it was loaded");
}

Key read_and_hash(const StampedFile& file) {
  Key sum;
  for_each_chunk(file.path, kChunkBytes,
                 [&](std::string_view chunk) { sum = combine(sum, hash(chunk)); });
  require_unchanged(file);
  return sum;
}

Key content_hash(const StampedFile& file, const std::optional<HashMemory>& memory) {
  if (!memory) return read_and_hash(file);
  const Key name = hash(file.stamp);
  if (const auto known = Key::from_hex(memory->get(name).value_or(""))) {
    require_unchanged(file);
    return *known;
  }
  const Key sum = read_and_hash(file);
  memory->put(name, sum.hex());
  return sum;
}

}  // namespace

ModelFingerprint::ModelFingerprint(std::vector<StateSource> sources, std::string settings)
    : sources_(std::move(sources)), settings_(std::move(settings)) {}

Roots ModelFingerprint::roots(const std::optional<HashMemory>& memory) {
  const std::scoped_lock lock(mutex_);
  if (roots_) return *roots_;
  Roots roots{hash(settings_), hash(settings_)};
  for (const StateSource& source : sources_) {
    const auto* file = std::get_if<StampedFile>(&source);
    const Key content = file != nullptr ? content_hash(*file, memory) : std::get<Key>(source);
    roots.exact = combine(roots.exact, content);
    if (file != nullptr) roots.lineage = combine(roots.lineage, content);
  }
  return roots_.emplace(roots);
}

}  // namespace reprise::storage
