#include "cli/launch/server_handle.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <thread>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/os/files.h"
#include "base/os/system.h"
#include "cli/lease.h"
#include "cli/model_source.h"

namespace reprise::cli {
namespace {

constexpr std::chrono::milliseconds kProbeInterval{50};
// The log is emptied at a start if it has grown beyond this.
constexpr std::size_t kLongestLog = 4 * kMiB;

bool names_port(Arguments flags) {
  return std::ranges::count(given_flags(flags), find_flag("--port")->flag, &GivenFlag::flag) > 0;
}

// The names of the typed flags that would have an effect only if a server were started.
std::vector<std::string> flags_needing_a_start(Arguments flags) {
  std::vector<std::string> names;
  for (const GivenFlag& given : given_flags(flags)) {
    const bool finds_server = given.flag->is_any_of(
        {"-m", "-hf", "-a", "--host", "--port", "--api-key", "--api-key-file"});
    if (given.name.starts_with('-') && !finds_server) names.push_back(given.name);
  }
  return names;
}

// Whether the running server has the model that -m or -hf names. If neither is given, any model
// will do.
bool is_named_model(Settings settings, const RemoteModel& served) try {
  if (!settings.names_model()) return true;
  if (settings.hub_model && settings.hub_model->name() == served.name) return true;
  settings.hub.offline = true;
  const std::filesystem::path named = locate_model(settings).path;
  std::error_code ignored;
  // The server's path may be on another machine, or relative to another folder. Only the file names
  // can be compared then.
  if (served.path.is_relative() || !exists(served.path, ignored)) {
    return named.filename() == served.path.filename();
  }
  return equivalent(named, served.path, ignored);
} catch (const Error&) {
  return false;
}

// The last line that the log has after offset `from`, without the program's name. For a server that
// has failed, that is its error.
std::string last_line(const std::filesystem::path& log, std::uintmax_t from) {
  constexpr std::string_view kName = "reprise: ";
  std::ifstream file(log);
  file.seekg(static_cast<std::streamoff>(from));
  std::string last;
  for (std::string line; std::getline(file, line);) last = line;
  return last.starts_with(kName) ? last.substr(kName.size()) : last;
}

}  // namespace

ServerHandle::ServerHandle(const Settings& settings, Arguments flags, const MoreFlags& more_flags)
    : address_(address_in(settings)),
      folder_(std::filesystem::absolute(cache_folder(settings)) / "launch") {
  ProbeResult probe = lease_and_probe();
  // If several launches start together, the one that gets this lock starts the server, and the
  // others find it when they probe again.
  std::optional<FileLock> start_lock;
  if (!why_unusable(probe, settings).empty()) {
    create_private_folder(folder_.parent_path());
    create_private_folder(folder_);
    start_lock.emplace(folder_ / "start.lock", FileLock::kPrivate);
    probe = lease_and_probe();
  }
  const std::string problem = why_unusable(probe, settings);
  if (problem.empty()) {
    model_ = probe.model;
    if (const auto unused = flags_needing_a_start(flags); !unused.empty()) {
      fmt::print(stderr, "reprise: the server is already running, so these have no effect: {}\n",
                 fmt::join(unused, ", "));
    }
    return;
  }
  // Something unusable may have the port. A server on another port is started then, unless the user
  // asked for this port, or only has to give a key.
  const bool is_taken = probe.found != ProbeResult::Found::kNothing;
  if (is_taken && (probe.found == ProbeResult::Found::kNeedsKey || names_port(flags))) {
    throw Error::failed(problem);
  }
  if (is_taken) fmt::print(stderr, "reprise: {}, so another server starts\n", problem);
  has_spare_port_ = is_taken || address_.port == 0;
  if (has_spare_port_) address_.port = free_port();
  start(settings, flags, more_flags ? more_flags() : std::vector<std::string>());
}

// The server stops by itself once its last lease ends. It is sent no signal, because a second
// request to stop would end it before it has saved its state.
void ServerHandle::release() {
  lease_.reset();
  if (!process_) return;
  while (!process_->wait(kProbeInterval)) {
    if (!has_leases(lease_file()) || process_->wait(kProbeInterval)) continue;
    std::fputs("reprise: the server runs on, until the last agent that uses it ends\n", stderr);
    process_->detach();
    return;
  }
  std::error_code ignored;
  if (has_spare_port_) remove(lease_file(), ignored);
}

std::filesystem::path ServerHandle::lease_file() const {
  return folder_ / fmt::format("{}.lease", address_.port);
}

// The lease is taken before the probe, so that the server cannot stop after it has been found.
ProbeResult ServerHandle::lease_and_probe() {
  if (address_.port == 0) return {};
  if (auto lease = take_lease(lease_file())) lease_.emplace(std::move(*lease));
  for (bool has_announced = false;; std::this_thread::sleep_for(kProbeInterval)) {
    ProbeResult probe = probe_server(address_);
    if (probe.found != ProbeResult::Found::kLoading) return probe;
    if (!std::exchange(has_announced, true)) {
      fmt::print(stderr, "reprise: waiting for the server at {}\n", address_.url());
    }
  }
}

std::string ServerHandle::why_unusable(const ProbeResult& probe, const Settings& settings) const {
  using enum ProbeResult::Found;
  const std::string url = address_.url();
  if (probe.found == kNothing) return "nothing answers at " + url;
  if (probe.found == kOtherProgram) return "what answers at " + url + " is not Reprise";
  if (probe.found == kNeedsKey) {
    return fmt::format("the server at {} {}; give one with --api-key or LLAMA_API_KEY", url,
                       address_.key.empty() ? "needs a key" : "refuses this key");
  }
  if (is_named_model(settings, probe.model)) return "";
  return fmt::format("the server at {} has another model, {}", url, probe.model.name);
}

void ServerHandle::start(const Settings& settings, Arguments flags,
                         const std::vector<std::string>& more_flags) {
  lease_.reset();
  // The model is downloaded here and not by the server, so that the user sees the progress.
  const std::string name = settings.serves_several() ? "the model" : locate_model(settings).name;
  std::ofstream(lease_file(), std::ios::app).close();
  auto lease = take_lease(lease_file());
  if (!lease) throw Error::failed("cannot write " + lease_file().string());
  lease_.emplace(std::move(*lease));

  log_ = folder_ / "server.log";
  if (exists(log_) && file_size(log_) > kLongestLog) resize_file(log_, 0);
  const std::uintmax_t log_start = exists(log_) ? file_size(log_) : 0;
  fmt::print(stderr, "reprise: loading {}; the server's log is {}\n", name, log_.string());
  std::vector<std::string> arguments(flags.begin(), flags.end());
  arguments.insert(arguments.end(), more_flags.begin(), more_flags.end());
  arguments.insert(arguments.end(), {"--port", std::to_string(address_.port)});
  process_.emplace(ProcessOptions{.program = own_program(),
                                  .arguments = std::move(arguments),
                                  .environment = {{kLeaseVariable, lease_file().string()}},
                                  .log = log_,
                                  .ends_with_parent = false});
  for (;;) {
    if (const std::optional<int> status = process_->wait(kProbeInterval)) {
      throw Error::failed(
          fmt::format("the server ended with status {}: {}", *status, last_line(log_, log_start)));
    }
    // Only if the caller catches stop signals.
    if (wait_for_stop_signal({})) throw Error::failed("stopped");
    const ProbeResult probe = probe_server(address_);
    model_ = probe.model;
    if (probe.found == ProbeResult::Found::kReady) return;
  }
}

}  // namespace reprise::cli
