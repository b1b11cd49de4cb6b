#pragma once

#include <optional>
#include <string>

#include "base/os/file_lock.h"
#include "base/os/files.h"
#include "base/os/process.h"
#include "server/router/router_options.h"

namespace reprise::server {

// One model's server, on a socket in a private folder. It is never sent a signal: it may have had
// one along with the router, and a second would end it before it has saved its state.
class ModelProcess {
 public:
  // Throws an Error if it cannot be started.
  ModelProcess(const RouterOptions& options, const ModelEntry& entry, bool has_run);
  // Stops it, and waits.
  ~ModelProcess();

  std::string socket() const { return (folder_.path() / "socket").string(); }
  // It also stops if the router is killed.
  void stop() { lease_.reset(); }
  // Empty while it runs.
  std::optional<int> exit_status() { return process_.wait({}); }

 private:
  TemporaryFolder folder_;
  std::optional<FileLock> lease_;
  ChildProcess process_;
};

}  // namespace reprise::server
