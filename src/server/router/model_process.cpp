#include "server/router/model_process.h"

#include <chrono>
#include <cstdio>

namespace reprise::server {

// Ending a process frees all of a GPU's memory, and makes waking the same as a restart, which the
// disk cache already serves.
ModelProcess::ModelProcess(const RouterOptions& options, const ModelEntry& entry, bool has_run)
    : lease_(std::in_place, folder_.path() / "lease", FileLock::kPrivate),
      process_(options.command(entry, {socket(), folder_.path() / "lease", has_run})) {}

ModelProcess::~ModelProcess() {
  stop();
  while (!process_.wait(std::chrono::seconds(1))) {
  }
  std::remove(socket().c_str());  // on Windows, std::filesystem cannot look at a socket
}

}  // namespace reprise::server
