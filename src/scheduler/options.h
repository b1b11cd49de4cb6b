#pragma once

#include <filesystem>

#include "base/key.h"
#include "engine/options.h"
#include "storage/s3/bucket_options.h"

namespace reprise::scheduler {

struct DiskOptions {
  std::filesystem::path folder;
  std::optional<std::size_t> bytes;  // empty takes a share of the free space
  std::size_t daily_writes = std::size_t{100} << 30U;
  std::optional<storage::BucketOptions> bucket;  // that the folder is shared through
  std::string model;                             // its name there
  std::vector<Scope> scopes{Scope()};            // of the API keys
};

struct SchedulerOptions {
  engine::EngineOptions engine;
  std::optional<std::size_t> ram_bytes;  // empty takes a share of what the model leaves
  std::optional<DiskOptions> disk;
  bool prefills_when_idle = true;  // in idle time
  bool saves_slots = false;        // so they keep the files of their images
};

}  // namespace reprise::scheduler
