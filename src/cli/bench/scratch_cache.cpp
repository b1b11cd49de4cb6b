#include "cli/bench/scratch_cache.h"

#include <fmt/format.h>

#include <random>

#include "base/os/files.h"

namespace reprise::cli::bench {
namespace {

constexpr std::string_view kScratchPrefix = "bench-";
constexpr const char* kScratchLock = "bench.lock";

// Removes the scratch folders whose lock nobody holds. A folder without the lock file is not the
// benchmark's, and is left alone.
void remove_abandoned(const std::filesystem::path& cache_folder) {
  std::error_code ignored;
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(cache_folder, ignored)) {
    if (!path.filename().string().starts_with(kScratchPrefix)) continue;
    const bool is_abandoned = FileLock::try_exclusive(path / kScratchLock).has_value();
    if (is_abandoned) remove_all(path, ignored);
  }
}

}  // namespace

ScratchCache::ScratchCache(const std::filesystem::path& cache_folder)
    : path_(absolute(cache_folder) /
            fmt::format("{}{:08x}", kScratchPrefix, std::random_device()())) {
  create_private_folder(cache_folder);
  remove_abandoned(cache_folder);
  create_private_folder(path_);
  lock_.emplace(path_ / kScratchLock, FileLock::kPrivate);
}

ScratchCache::~ScratchCache() {
  lock_.reset();  // Windows removes no open file
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace reprise::cli::bench
