#include "schedule/open_disk.h"

#include "cache/folder_eviction.h"

namespace reprise::schedule {

std::unique_ptr<store::Disk> open_disk(const std::optional<DiskOptions>& options,
                                       store::Identity& identity) {
  if (!options) return nullptr;
  return std::make_unique<store::Disk>(
      store::FolderOptions{options->folder, options->bytes, options->daily_writes,
                           cache::evict_from_folder},
      identity, options->bucket);
}

}  // namespace reprise::schedule
