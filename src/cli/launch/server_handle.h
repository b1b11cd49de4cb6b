#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/os/file_lock.h"
#include "base/os/process.h"
#include "cli/args/command_line.h"
#include "cli/launch/server_probe.h"

namespace reprise::cli {

// The server that a launch uses: the one at --host and --port, or else one that it starts.
// Destruction waits until a server that it started has saved its state, unless another launch still
// uses that one.
class ServerHandle {
 public:
  // Gives more flags for a new server. It is not called if a running server is used.
  using MoreFlags = std::function<std::vector<std::string>()>;

  // `settings` are the parsed `flags`. Returns when the model is loaded, or throws an Error.
  ServerHandle(const Settings& settings, Arguments flags, const MoreFlags& more_flags = nullptr);
  ServerHandle(const ServerHandle&) = delete;
  ServerHandle& operator=(const ServerHandle&) = delete;
  ~ServerHandle();

  const ServerAddress& address() const { return address_; }
  const RemoteModel& model() const { return model_; }
  // Empty unless this launch started the server.
  const std::filesystem::path& log() const { return log_; }

 private:
  ProbeResult lease_and_probe();
  // Empty if the server that was found will do.
  std::string why_unusable(const ProbeResult& probe, const Settings& settings) const;
  void start(const Settings& settings, Arguments flags, const std::vector<std::string>& more_flags);
  std::filesystem::path lease_file() const;

  ServerAddress address_;
  RemoteModel model_;
  std::filesystem::path folder_;  // of the leases and the log
  std::filesystem::path log_;
  bool has_spare_port_ = false;
  std::optional<ChildProcess> process_;
  std::optional<FileLock> lease_;
};

}  // namespace reprise::cli
