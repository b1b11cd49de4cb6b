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
constexpr double kLongestDeathSeconds = 1;  // one that is stuck in a driver outlasts a kill

}  // namespace

// Ending a process frees all of a GPU's memory, and makes waking the same as a restart, which the
// disk cache already serves.
ModelProcess::ModelProcess(const RouterOptions& options, const ModelEntry& entry, Rendezvous setup,
                           std::shared_ptr<ModelRecords> records)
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

Rendezvous ModelProcess::with_paths(Rendezvous setup) const {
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

// The route needs neither the engine nor the disk, so a server answers it while it loads or is
// busy. One ping counts for no more than its timeout, or suspending the router would look like
// silence.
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
      silence += kPingInterval;  // its backlog is full
    }
    if (silence >= options_.longest_silence) is_frozen_ = true;
  }
}

}  // namespace reprise::server
