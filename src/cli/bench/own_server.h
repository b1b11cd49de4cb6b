#pragma once

#include <optional>
#include <string>

#include "cli/bench/api_client.h"
#include "cli/bench/scratch_cache.h"
#include "cli/commands/subcommand.h"
#include "cli/launch/server_handle.h"

namespace reprise::cli::bench {

// The Reprise server that `reprise bench` starts, as a child process on a free loopback port and
// with an empty cache. The bench command owns it, and only that thread may call it. Call stop()
// when done. The server also stops if this process dies.
class OwnServer {
 public:
  // `settings` must have been parsed from `flags`. Returns when the model is loaded, or throws an
  // Error.
  OwnServer(const Settings& settings, CommandWords flags);

  // The server's address, which changes with each restart.
  ApiClient api() const;
  const std::string& model() const { return server_->model().name; }
  // Whether --cache-url is given, so that state outlives the scratch folder.
  bool has_bucket() const { return has_bucket_; }
  // Stops the server and starts it again on the same cache. If that throws, no server is running.
  void restart();
  // Blocks until the server has saved its state and ended.
  void stop();

 private:
  ScratchCache cache_;
  CommandWords flags_;
  bool has_bucket_;
  std::optional<ServerHandle> server_;
};

}  // namespace reprise::cli::bench
