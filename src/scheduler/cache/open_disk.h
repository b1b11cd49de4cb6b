#pragma once

#include <memory>
#include <optional>

#include "scheduler/engine_client.h"
#include "storage/disk.h"

namespace reprise::scheduler {

// The disk, with the bucket behind it if there is one. Null without options.
std::unique_ptr<storage::Disk> open_disk(const std::optional<DiskOptions>& options,
                                         storage::ModelFingerprint& identity);

}  // namespace reprise::scheduler
