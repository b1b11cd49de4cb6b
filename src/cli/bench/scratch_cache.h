#pragma once

#include <filesystem>
#include <optional>

#include "base/os/file_lock.h"

namespace reprise::cli::bench {

// An empty cache folder for one run of `reprise bench`. It is created inside the user's cache
// folder and not among the temporary files, which may be in RAM and would make a restart look too
// fast.
//
// OwnServer owns it. Destruction removes the folder. A lock file marks the folder as in use, so
// construction can also remove the folders that killed runs have left.
class ScratchCache {
 public:
  // Throws an Error if the folder cannot be created.
  explicit ScratchCache(const std::filesystem::path& cache_folder);
  ScratchCache(const ScratchCache&) = delete;
  ScratchCache& operator=(const ScratchCache&) = delete;
  ~ScratchCache();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::optional<FileLock> lock_;
};

}  // namespace reprise::cli::bench
