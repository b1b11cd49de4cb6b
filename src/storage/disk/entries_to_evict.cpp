#include "storage/disk/entries_to_evict.h"

#include <algorithm>
#include <map>

namespace reprise::storage {
namespace {

// `rows` has parents before their children, and element i of the result describes rows[i]. Only a
// path's first span is labelled with a tenant, so the other entries inherit their parent's.
std::vector<Listed> to_listing(std::span<const IndexRow> rows, Index& index, const Spared& spared) {
  const std::int64_t clock = index.clock();
  std::map<Key, Scope> tenants = index.tenants();
  std::map<Key, std::size_t> span_places;
  std::vector<Listed> listing;
  for (const IndexRow& row : rows) {
    Listed listed{.is_checkpoint = row.is_checkpoint,
                  .is_landmark = row.is_landmark,
                  .from = row.start,
                  .to = row.to,
                  .bytes = row.bytes,
                  .age = std::max(0.0, static_cast<double>(clock) - static_cast<double>(row.used)),
                  .tenant = row.parent == Key() ? tenants[row.name] : Scope()};
    listed.pinned =
        row.name == spared.span || listed.age < static_cast<double>(spared.younger_than);
    if (const auto parent = span_places.find(row.parent); parent != span_places.end()) {
      listed.parent = parent->second;
      listed.tenant = listing[parent->second].tenant;
    }
    if (!row.is_checkpoint) span_places[row.name] = listing.size();
    listing.push_back(listed);
  }
  return listing;
}

}  // namespace

std::vector<Key> entries_to_evict(LockedIndex& locked_index, const Evictor& evictor,
                                  std::size_t excess, std::size_t limit, const Spared& spared) {
  const std::vector<IndexRow> rows = locked_index.use([](Index& index) { return index.all(); });
  // Listing a large folder is slow. So this frees a little more than is needed, and the next writes
  // find room: one typical entry for every 256 in the folder, up to 64.
  const std::size_t typical_bytes = limit / std::max<std::size_t>(rows.size(), 1);
  const std::size_t extra = typical_bytes * std::min<std::size_t>(rows.size() / 256, 64);
  std::vector<Listed> listing =
      locked_index.use([&](Index& index) { return to_listing(rows, index, spared); });
  std::vector<Key> names;
  for (const std::size_t victim : evictor(std::move(listing), excess + extra)) {
    names.push_back(rows[victim].name);
  }
  return names;
}

}  // namespace reprise::storage
