#pragma once

#include <filesystem>

#include "base/key.h"
#include "engine/options.h"
#include "storage/s3/bucket_options.h"

namespace reprise::scheduler {

// The settings of the disk cache.
struct DiskOptions {
  std::filesystem::path folder;
  std::optional<std::size_t> bytes;  // the size limit; if empty, a share of the free space
  std::size_t daily_writes = std::size_t{100} << 30U;  // the most bytes to write in 24 hours
  // The S3 bucket through which servers share their entries, if there is one.
  std::optional<storage::BucketOptions> bucket;
  // The model's name, as `reprise cache` shows it.
  std::string model;
  // The scopes of the API keys. Idle prefill searches them for outdated conversations.
  std::vector<Scope> scopes{Scope()};
};

struct SchedulerOptions {
  engine::EngineOptions engine;
  // The size limit of the RAM cache. If empty, it is a share of the memory that the model leaves.
  std::optional<std::size_t> ram_bytes;
  std::optional<DiskOptions> disk;  // if empty, there is no disk cache
  bool prefills_when_idle = true;   // see IdlePrefill
  bool saves_slots = false;  // slots may be saved to files, so they must keep their image files
};

}  // namespace reprise::scheduler
