// The link over which a model's process sends its request reports and metrics to the router, so
// that they survive a sleep, a swap or a crash. They travel as HTTP over a Unix socket in the
// process's private folder, and are never written to a disk.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "server/router/model_records.h"
#include "server/router/socket_file.h"

namespace reprise::server {

class Listener;

// The route at which the router fetches ProcessMetrics from a model's server.
inline constexpr const char* kProcessMetricsPath = "/readings";
std::string to_message(const ProcessMetrics& process_metrics);
// The inverse of to_message(). Throws if `message` is malformed.
ProcessMetrics parse_process_metrics(const std::string& message);

// The link's end in the model's process, where Records owns it. Any thread may call it. Each call
// blocks until the router has applied the message, or for about kModelTimeout, and returns whether
// the router confirmed it.
class RecordSender {
 public:
  // `model_socket` is where the model's own server listens.
  explicit RecordSender(const std::filesystem::path& model_socket);

  bool add(Scope scope, const RequestReport& report) const;
  bool forget_text(std::optional<Scope> scope) const;
  bool update(const ProcessMetrics& process_metrics) const;

 private:
  std::string socket_;
};

// The link's end in the router, for one process. It applies messages to `records` on its listener's
// threads. ModelProcess owns it, and destroys it after the process has ended, which closes that
// process's counters.
class RecordReceiver {
 public:
  // Throws an Error if it cannot listen.
  RecordReceiver(const std::filesystem::path& model_socket, std::shared_ptr<ModelRecords> records);
  RecordReceiver(const RecordReceiver&) = delete;
  RecordReceiver& operator=(const RecordReceiver&) = delete;
  ~RecordReceiver();

 private:
  SocketFile socket_;
  std::shared_ptr<ModelRecords> records_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace reprise::server
