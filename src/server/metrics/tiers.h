#pragma once

#include <utility>
#include <vector>

#include "scheduler/status.h"

namespace reprise::server {

// Returns the name and use of each enabled tier, which is a place that holds cached state: the
// engine, RAM, the disk or a bucket. The engine's figures are its KV cells, converted to bytes.
inline std::vector<std::pair<const char*, scheduler::TierUse>> tiers_of(
    const scheduler::Status& status, Position context) {
  const std::size_t cell = status.shape.token_bytes;
  std::vector<std::pair<const char*, scheduler::TierUse>> tiers{
      {"engine", {.bytes = cell * status.cells, .budget = cell * context}}};
  const auto add = [&](const char* name, const scheduler::TierUse& use) {
    if (use.budget + use.bytes + use.bytes_written + use.faults > 0) tiers.emplace_back(name, use);
  };
  add("ram", status.ram);
  add("disk", status.disk);
  add("bucket", status.bucket);
  return tiers;
}

}  // namespace reprise::server
