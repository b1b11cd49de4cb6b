#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/os/child_process.h"
#include "base/os/file_lock.h"
#include "base/os/temporary_folder.h"
#include "base/stopwatch.h"
#include "server/router/record_link.h"
#include "server/router/router_options.h"
#include "server/router/socket_file.h"

namespace reprise::server {

// The child process that serves one model, on a Unix socket in a private folder.
//
// The process runs for as long as the router holds a lock on a lease file. It is not stopped by a
// signal: it may already have had one along with the router, as from Ctrl-C, and a second would end
// it before it has saved its state. It is killed if it stops answering, or takes too long to stop.
//
// ModelPool owns it. Only one thread at a time may call it.
class ModelProcess {
 public:
  // Starts the process, with the paths in `setup` filled in. Unless the process only checks files,
  // its reports and metrics are collected in `records`. Throws an Error if it cannot be started.
  ModelProcess(const RouterOptions& options, const ModelEntry& entry, ModelProcessSetup setup,
               std::shared_ptr<ModelRecords> records);
  // Stops the process and waits for it to end.
  ~ModelProcess();

  const std::string& socket() const { return socket_.path(); }
  // Asks the process to stop, by releasing the lease, and does not wait. The lease is also released
  // if the router is killed.
  void stop();
  // Returns the exit status, or nothing while the process runs. Poll it often, because this call is
  // also what kills a process that has frozen or does not stop.
  std::optional<int> exit_status();

 private:
  ModelProcessSetup with_paths(ModelProcessSetup setup) const;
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
  std::jthread watchdog_;  // declared last, so it is joined first
};

}  // namespace reprise::server
