// A folder's limits: its budget, the disk's free space, and the day's writes.
#include <algorithm>
#include <map>

#include "storage/disk/folder.h"

namespace reprise::storage {
namespace {

constexpr std::size_t kIndexWrite = 32 << 10;  // what recording one change writes
constexpr std::size_t kMostNoteBytes = 64 * kMiB;
constexpr std::size_t kMostLeftFree = std::size_t{4} << 30U;

// Of a conversation that is larger than the budget, the head is kept, with checkpoints to use it.
bool crowds_out_its_checkpoints(const Chain& chain, const Block& block, std::size_t bytes,
                                std::size_t budget) {
  for (const Located& span : chain.spans) bytes += span.entry.payload_bytes;
  if (!block.is_checkpoint && !chain.checkpoints.empty()) {
    bytes += 2 * chain.checkpoints.back().entry.payload_bytes;
  }
  return bytes + kIndexSlack > budget;
}

std::vector<Listed> to_listing(std::span<const IndexRow> rows, Index& index,
                               std::optional<Key> pinned, std::int64_t least_age) {
  const std::int64_t clock = index.clock();
  std::map<Key, Scope> tenants = index.tenants();
  std::map<Key, std::size_t> indices;
  std::vector<Listed> listing;
  for (const IndexRow& row : rows) {
    Listed listed{.is_checkpoint = row.is_checkpoint,
                  .is_landmark = row.is_landmark,
                  .from = row.start,
                  .to = row.to,
                  .bytes = row.bytes,
                  .age = std::max(0.0, static_cast<double>(clock) - static_cast<double>(row.used)),
                  .tenant = row.parent == Key() ? tenants[row.name] : Scope()};
    listed.pinned = row.name == pinned || listed.age < static_cast<double>(least_age);
    if (const auto parent = indices.find(row.parent); parent != indices.end()) {
      listed.parent = parent->second;
      listed.tenant = listing[parent->second].tenant;
    }
    if (!row.is_checkpoint) indices[row.name] = listing.size();
    listing.push_back(listed);
  }
  return listing;
}

}  // namespace

// It also brings the reported share up to date.
bool Folder::may_write(std::size_t bytes) {
  const std::size_t daily = options_.daily_writes;
  const std::size_t written = with_index([](Index& index) { return index.written_today(); });
  const auto fits = [&](std::size_t more) { return written + more + kIndexWrite <= daily; };
  unspent_share_ = fits(0) ? 1 - (static_cast<double>(written) / static_cast<double>(daily)) : 0;
  is_refusing_ = !fits(refused_bytes_);
  return fits(bytes);
}

// Call it after the write, so that one that fails costs nothing.
void Folder::charge(std::size_t bytes) {
  with_index([&](Index& index) { index.charge(bytes + kIndexWrite); });
}

// The most that the folder may hold, on a disk with this much free. It leaves a tenth of the space
// that it could use, up to kMostLeftFree. If others have taken that too, new entries replace old.
std::size_t Folder::limit(std::size_t free) const {
  const std::size_t held = bytes_;
  const std::size_t usable = held + free;
  return std::min(budget(), std::max(held, usable - std::min(usable / 10, kMostLeftFree)));
}

std::size_t Folder::note_limit() const {
  return std::min(kMostNoteBytes, limit(std::filesystem::space(state_folder_).available) / 16);
}

// Deleting may free nothing, as when a snapshot holds the files or another program takes the space
// at once. So after one such failure nothing more is evicted, or the whole cache would drain away.
bool Folder::afford_entry(std::size_t bytes, const Chain& chain, const Block& block) {
  if (crowds_out_its_checkpoints(chain, block, bytes, budget_)) return false;
  refused_bytes_ = bytes;
  if (!may_write(bytes)) return false;
  refused_bytes_ = 0;

  const std::size_t held = measure();
  const std::size_t free = std::filesystem::space(state_folder_).available;
  const bool is_full = free < bytes;
  if (is_full && evicted_in_vain_) throw FullDisk();
  const auto parent = chain.spans.empty() ? std::nullopt : name_of(chain.spans.back().file);
  const bool has_room = !crowds_out_its_checkpoints(chain, block, bytes, limit(free)) &&
                        make_room(bytes, limit(free), parent, block.age);
  evicted_in_vain_ = is_full && bytes_ < held;  // until the entry is written
  if (is_full && !has_room) throw FullDisk();
  return has_room;
}

std::size_t Folder::measure() {
  return bytes_ = with_index([](Index& index) { return index.bytes(); });
}

bool Folder::make_room(std::size_t bytes, std::size_t limit, std::optional<Key> pinned,
                       std::int64_t age) {
  const auto excess = [&] {
    const std::size_t total = measure() + kIndexSlack + bytes;
    return total - std::min<std::size_t>(total, limit);
  };
  if (excess() == 0) return true;
  if (bytes > 0 && bytes + kIndexSlack > limit) return false;
  const std::vector<IndexRow> rows = with_index([](Index& index) { return index.all(); });
  // Listing a large folder is slow, so it frees a little ahead: up to 64 typical entries.
  const std::size_t extra =
      limit / std::max<std::size_t>(rows.size(), 1) * std::min<std::size_t>(rows.size() / 256, 64);
  std::vector<Key> names;
  for (const std::size_t victim : options_.evictor(
           with_index([&](Index& index) { return to_listing(rows, index, pinned, age); }),
           excess() + extra)) {
    names.push_back(rows[victim].name);
  }
  remove(names);
  return excess() == 0;
}

}  // namespace reprise::storage
