#include "storage/model_fingerprint.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/os/files.h"
#include "storage/entry.h"

namespace reprise::storage {
namespace {

// The model was loaded from the file as it was stamped, so a hash of other content would misname
// its state.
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

// Takes the hash from `memory` if it has one for this stamp, and otherwise reads the file.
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
  sums_.clear();
  for (const StateSource& source : sources_) {
    const auto* file = std::get_if<StampedFile>(&source);
    const Key content = file != nullptr ? content_hash(*file, memory) : std::get<Key>(source);
    roots.exact = combine(roots.exact, sums_.emplace_back(content));
    if (file != nullptr) roots.lineage = combine(roots.lineage, content);
  }
  return roots_.emplace(roots);
}

Key ModelFingerprint::engine() const {
  const auto is_key = [](const StateSource& one) { return std::holds_alternative<Key>(one); };
  const auto found = std::ranges::find_if(sources_, is_key);
  return found == sources_.end() ? Key() : std::get<Key>(*found);
}

std::optional<Key> ModelFingerprint::root_under(Key engine) const {
  if (std::ranges::count(sums_, engine) > 0) return std::nullopt;
  Key root = hash(settings_);
  for (const Key sum : sums_) root = combine(root, sum == this->engine() ? engine : sum);
  return root;
}

}  // namespace reprise::storage
