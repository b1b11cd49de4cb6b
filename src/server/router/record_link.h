// How a model's process hands its records to the router, which keeps them beyond a sleep, a swap or
// a crash. They pass through a socket in the process's private folder, and never reach a disk.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "server/router/model_records.h"
#include "server/router/socket_file.h"

namespace reprise::server {

class Listener;

// The route at which a model's server gives the router its readings.
inline constexpr const char* kProcessMetricsPath = "/readings";
std::string to_message(const ProcessMetrics& process_metrics);
// Throws if `message` is not one of those.
ProcessMetrics parse_process_metrics(const std::string& message);

// The model's end. Each call returns once the router has acted, or after kModelTimeout, and says
// whether it has. Any thread may call it.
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

// The router's end, for one process. Destroy it after that has ended.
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
