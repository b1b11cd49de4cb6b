#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/os/file_lock.h"
#include "base/os/files.h"
#include "base/os/process.h"
#include "base/stopwatch.h"
#include "server/router/record_link.h"
#include "server/router/router_options.h"
#include "server/router/socket_file.h"

namespace reprise::server {

// One model's server, on a socket in a private folder. It is not asked to stop with a signal: it
// may have had one along with the router, and a second would end it before it has saved its state.
// It is killed if it stops answering, or takes too long to stop. For one thread at a time.
class ModelProcess {
 public:
  // It fills in the paths of `place`, and keeps `records` up to date unless the process only checks
  // files. Throws an Error if it cannot be started.
  ModelProcess(const RouterOptions& options, const ModelEntry& entry, Rendezvous setup,
               std::shared_ptr<ModelRecords> records);
  // Stops it, and waits.
  ~ModelProcess();

  const std::string& socket() const { return socket_.path(); }
  // It also stops if the router is killed.
  void stop();
  // Empty while it runs. Call it often, since this is what kills.
  std::optional<int> exit_status();

 private:
  Rendezvous with_paths(Rendezvous setup) const;
  void watch(const std::stop_token& stop);

  const RouterOptions& options_;
  std::string name_;
  TemporaryFolder folder_;
  SocketFile socket_{(folder_.path() / "socket").string()};
  std::unique_ptr<RecordReceiver> receiver_;
  std::optional<FileLock> lease_;
  ChildProcess process_;
  Stopwatch since_stop_;
  std::optional<Stopwatch> since_kill_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_frozen_ = false;
  std::jthread watchdog_;  // last, so that it ends first
};

}  // namespace reprise::server
