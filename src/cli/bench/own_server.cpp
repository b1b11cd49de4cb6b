#include "cli/bench/own_server.h"

#include <utility>

namespace reprise::cli::bench {

// --no-read-ahead turns off idle prefill, which would use the CPU while the other server is being
// measured.
OwnServer::OwnServer(const Settings& settings, CommandWords flags)
    : cache_(cache_folder(settings)),
      flags_(std::move(flags)),
      has_bucket_(!settings.bucket_url.empty()) {
  flags_.insert(flags_.end(), {"--host", "127.0.0.1", "--port", "0", "--no-read-ahead",
                               "--cache-dir", cache_.path().string()});
  restart();
}

ApiClient OwnServer::api() const {
  return {server_->address().url(), server_->address().key};
}

void OwnServer::stop() {
  if (server_) server_->release();
  server_.reset();
}

void OwnServer::restart() {
  stop();
  server_.emplace(parse_command_line(flags_), flags_);
}

}  // namespace reprise::cli::bench
