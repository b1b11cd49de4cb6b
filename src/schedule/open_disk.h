#pragma once

#include <memory>
#include <optional>

#include "schedule/scheduler.h"
#include "store/disk.h"

namespace reprise::schedule {

// The disk, with the bucket behind it if there is one. Null without options.
std::unique_ptr<store::Disk> open_disk(const std::optional<DiskOptions>& options,
                                       store::Identity& identity);

}  // namespace reprise::schedule
