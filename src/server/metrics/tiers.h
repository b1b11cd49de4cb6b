#pragma once

#include <utility>
#include <vector>

#include "scheduler/status.h"

namespace reprise::server {

// The homes that are on, by name.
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
