#pragma once

#include <filesystem>
#include <optional>

#include "base/os/file_lock.h"
#include "cli/bench/api.h"
#include "cli/commands/subcommand.h"
#include "cli/launch/server_handle.h"

namespace reprise::cli::bench {

// A cache folder for one run. It lies inside the user's, since the temporary files may be in RAM,
// which would flatter a restart. Destruction removes it, and construction removes those that killed
// runs have left.
class ScratchCache {
 public:
  explicit ScratchCache(const std::filesystem::path& cache_folder);  // throws if it cannot write
  ScratchCache(const ScratchCache&) = delete;
  ScratchCache& operator=(const ScratchCache&) = delete;
  ~ScratchCache();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::optional<FileLock> lock_;
};

// The server that the benchmark starts: on a free port of loopback, with an empty cache. It ends
// with this object, or with this process.
class OwnServer {
 public:
  // `settings` are the parsed `flags`. Returns when the model is loaded, or throws an Error.
  OwnServer(const Settings& settings, CommandWords flags);

  // It changes with a restart.
  ApiClient api() const;
  const std::string& model() const { return server_->model().name; }
  bool has_bucket() const { return has_bucket_; }
  void restart();

 private:
  ScratchCache cache_;
  CommandWords flags_;
  bool has_bucket_;
  std::optional<ServerHandle> server_;
};

}  // namespace reprise::cli::bench
