#include "server/router/model_process.h"

#include <spdlog/spdlog.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "server/router/model_client.h"

namespace reprise::server {
namespace {

constexpr std::chrono::seconds kPingInterval{1};
// A killed process is abandoned after this long, since one stuck in a driver can outlast a kill.
constexpr double kLongestDeathSeconds = 1;

}  // namespace

// Each model has a process because ending one frees all of its GPU memory. It also makes waking a
// model the same as a restart, which the disk cache already handles.
ModelProcess::ModelProcess(const RouterOptions& options, const ModelEntry& entry,
                           ModelProcessSetup setup, std::shared_ptr<ModelRecords> records)
    : options_(options),
      name_(entry.name),
      receiver_(setup.only_checks ? nullptr
                                  : std::make_unique<RecordReceiver>(socket(), std::move(records))),
      lease_(std::in_place, folder_.path() / "lease", FileLock::kPrivate),
      process_(options.command(entry, with_paths(std::move(setup)))),
      watchdog_([this](const std::stop_token& token) { watch(token); }) {}

ModelProcess::~ModelProcess() {
  stop();
  while (!exit_status()) process_.wait(std::chrono::milliseconds(100));
}

ModelProcessSetup ModelProcess::with_paths(ModelProcessSetup setup) const {
  setup.socket = socket();
  setup.lease = folder_.path() / "lease";
  return setup;
}

void ModelProcess::stop() {
  if (!is_stopping_.exchange(true)) since_stop_ = {};
  lease_.reset();
}

std::optional<int> ModelProcess::exit_status() {
  if (const std::optional<int> status = process_.wait({})) return status;
  if (since_kill_) {
    if (since_kill_->seconds() < kLongestDeathSeconds) return std::nullopt;
    process_.detach();
    return EXIT_FAILURE;
  }
  const std::chrono::duration<double> stopping(since_stop_.seconds());
  if (is_frozen_ || (is_stopping_ && stopping > options_.longest_stop)) {
    spdlog::error("{} {}, and is killed", name_, is_frozen_ ? "does not answer" : "does not stop");
    process_.kill();
    since_kill_.emplace();
  }
  return std::nullopt;
}

// The watchdog's loop, which pings the process to find out if it has frozen. /api/hello needs
// neither the engine nor the disk, so a server answers it even while it loads or is busy. A failed
// ping adds no more than its timeout to `silence`. Otherwise a suspended router would blame the
// model.
void ModelProcess::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  std::chrono::seconds silence{0};
  bool has_listened = false;
  while (!never.wait_for(lock, stop, kPingInterval, [&] { return stop.stop_requested(); })) {
    const Stopwatch ping;
    if (!socket_request(socket(), options_.server, "/api/hello").empty()) {
      has_listened = true;
      silence = {};
    } else if (std::chrono::duration<double>(ping.seconds()) > kModelTimeout / 2) {
      silence += kModelTimeout;
    } else if (has_listened && !is_stopping_) {
      silence += kPingInterval;  // refused at once, as when its backlog is full
    }
    if (silence >= options_.longest_silence) is_frozen_ = true;
  }
}

}  // namespace reprise::server
