#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/os/child_process.h"
#include "base/os/file_lock.h"
#include "cli/args/command_line.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// The server that `reprise launch` or `reprise bench` uses: the one that runs at --host and --port,
// or else one that this starts as a child process. The handle holds a lease (see lease.h), so a
// started server runs for as long as any launch uses it.
//
// For one thread. Call release() when done, also after an error. Without that, destruction stops a
// started server even if another launch still uses it.
class ServerHandle {
 public:
  // Returns extra flags for a new server. It is not called if a running server is used.
  using MoreFlags = std::function<std::vector<std::string>()>;

  // `settings` must have been parsed from `flags`. Returns when the model is loaded. If that fails,
  // it throws an Error, and a server that it started has stopped.
  ServerHandle(const Settings& settings, Arguments flags, const MoreFlags& more_flags = nullptr);
  ServerHandle(const ServerHandle&) = delete;
  ServerHandle& operator=(const ServerHandle&) = delete;

  // Gives up the lease. If this handle started the server, it blocks until the server has saved its
  // state and ended. If another launch still uses the server, it says so on stderr and leaves it
  // running. Call it once.
  void release();

  const ServerAddress& address() const { return address_; }
  const RemoteModel& model() const { return model_; }
  // The server's log file. It is empty unless this handle started the server.
  const std::filesystem::path& log() const { return log_; }

 private:
  // Takes a lease if the port has a lease file, and asks what runs there. It waits while a model is
  // loading.
  ProbeResult lease_and_probe();
  // Returns why the server that was found cannot be used, or empty if it can.
  std::string why_unusable(const ProbeResult& probe, const Settings& settings) const;
  void start(const Settings& settings, Arguments flags, const std::vector<std::string>& more_flags);
  std::filesystem::path lease_file() const;

  ServerAddress address_;
  RemoteModel model_;
  std::filesystem::path folder_;  // holds the lease files and the log
  std::filesystem::path log_;
  // The port was picked at random, so its lease file is of no later use.
  bool has_spare_port_ = false;
  std::optional<ChildProcess> process_;  // set only if this handle started the server
  std::optional<FileLock> lease_;
};

}  // namespace reprise::cli
