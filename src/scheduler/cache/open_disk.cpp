#include "scheduler/cache/open_disk.h"

#include "cache/policy/folder_eviction.h"

namespace reprise::scheduler {

std::unique_ptr<storage::Disk> open_disk(const std::optional<DiskOptions>& options,
                                         storage::ModelFingerprint& identity) {
  if (!options) return nullptr;
  return std::make_unique<storage::Disk>(
      storage::FolderOptions{options->folder, options->bytes, options->daily_writes,
                             cache::evict_from_folder},
      identity, options->bucket);
}

}  // namespace reprise::scheduler
