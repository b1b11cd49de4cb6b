#include "storage/disk/space_budget.h"

#include <algorithm>

namespace reprise::storage {
namespace {

// These cap the fractions that are taken below, which would be needlessly large on a large disk.
constexpr std::size_t kMostByDefault = std::size_t{100} << 30U;
constexpr std::size_t kMostLeftFree = std::size_t{4} << 30U;
constexpr std::size_t kMostNoteBytes = 64 * kMiB;

}  // namespace

std::size_t SpaceBudget::measure() {
  return bytes_ = index_.use([](Index& index) { return index.bytes(); });
}

void SpaceBudget::reset() {
  budget_ = configured_.value_or(0);
  measure();
}

// The default budget is a tenth of the space that the folder could use, and it never shrinks. So
// when other programs fill the disk, the cache stops growing but loses nothing. The first value
// leaves the index room to grow, or the notes that a start writes would evict a conversation.
void SpaceBudget::update_default_budget() {
  if (configured_) return;
  const std::size_t tenth = std::min((free_on_disk() + bytes_) / 10, kMostByDefault);
  const std::size_t least = budget_ > 0 ? budget() : bytes_ + (2 * kIndexSlack);
  budget_ = std::max(tenth, least);
}

std::size_t SpaceBudget::free_on_disk() const {
  return std::filesystem::space(state_folder_).available;
}

// The folder leaves free a tenth of the space that it could use, up to kMostLeftFree. If other
// programs have taken that too, the folder keeps its size, and new entries replace old ones.
std::size_t SpaceBudget::limit(std::size_t free) const {
  const std::size_t held = bytes_;
  const std::size_t usable = held + free;
  return std::min(budget(), std::max(held, usable - std::min(usable / 10, kMostLeftFree)));
}

std::size_t SpaceBudget::note_limit() const {
  return std::min(kMostNoteBytes, limit(free_on_disk()) / 16);
}

}  // namespace reprise::storage
