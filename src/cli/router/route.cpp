#include "cli/router/route.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "base/os/child_process.h"
#include "base/os/heap_trimmer.h"
#include "base/os/system.h"
#include "cli/commands/serve.h"
#include "cli/lease.h"
#include "cli/owner_token.h"
#include "cli/router/entry_flags.h"
#include "cli/router/model_list.h"
#include "cli/values.h"
#include "server/router/router.h"
#include "storage/disk/clear_watch.h"

namespace reprise::cli {
namespace {

// The router passes these to its child processes in the environment, which other users cannot read,
// unlike a command line.
constexpr const char* kSocketVariable = "REPRISE_ROUTER_SOCKET";
constexpr const char* kKeysVariable = "REPRISE_ROUTER_KEYS";
constexpr const char* kTokenVariable = "REPRISE_ROUTER_TOKEN";
constexpr const char* kNameVariable = "REPRISE_ROUTER_NAME";
constexpr const char* kCheckVariable = "REPRISE_ROUTER_CHECK";

// Longer than the router waits before it kills a model's process (RouterOptions::longest_stop), and
// within the 90 s after which systemd kills a service.
constexpr std::chrono::seconds kLongestRouterStop{86};

ProcessOptions server_command(const server::RouterOptions& router, const server::ModelEntry& entry,
                              const server::ModelProcessSetup& setup) {
  ProcessOptions command{
      .arguments = entry.arguments,
      .environment = {{kLeaseVariable, setup.lease.string()},
                      {kSocketVariable, setup.socket.string()},
                      {kKeysVariable, fmt::format("{}", fmt::join(router.server.keys, "\n"))},
                      {kTokenVariable, router.server.owner_token},
                      {kCheckVariable, setup.only_checks ? "1" : ""},
                      {kNameVariable, router.is_single ? "" : entry.name}},
      .ends_with_parent = false};
  // A model that is loaded again must not wait for the hub, or be replaced by a newer version.
  if (setup.has_run) command.arguments.emplace_back("--offline");
  return command;
}

// Watches the models' cache folders for `reprise cache clear`, and then drops the excerpts of
// prompts in the router's request logs. The router has to watch for itself, because an unloaded
// model has no process to tell it. It does not know the cache's names for its models, so clearing
// one model drops the excerpts of all that share the folder.
void follow_clears(const std::stop_token& stop, server::Router& router) {
  std::map<std::filesystem::path, storage::ClearWatch> watches;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(storage::ClearWatch::kInterval)) {
    for (const std::filesystem::path& folder : router.cache_folders()) {
      storage::ClearWatch& watch = watches.try_emplace(folder, folder, std::nullopt).first->second;
      if (watch.take()) router.forget_text(folder);
    }
  }
}

}  // namespace

bool needs_router(const Settings& settings) {
  return settings.server.socket.empty() &&
         (settings.serves_several() || settings.router.sleeps_after);
}

int route(const Settings& given, Arguments arguments) {
  server::RouterOptions options{.server = given.server,
                                .most_loaded = given.router.most_loaded,
                                .autoloads = given.router.autoloads,
                                .is_single = !given.serves_several(),
                                .heartbeat = given.heartbeat};
  set_owner_token(given, options.server);
  options.list_models = [&] {
    // A single model that sleeps has one entry, with this process's own arguments.
    std::vector<server::ModelEntry> entries{{.name = "the model",
                                             .arguments = {arguments.begin(), arguments.end()},
                                             .sleeps_after = given.router.sleeps_after,
                                             .loads_at_start = true}};
    if (!options.is_single) entries = list_models(given, arguments);
    for (server::ModelEntry& entry : entries) fill_in_from_flags(entry);
    return entries;
  };
  options.command = [&, program = own_program()](const auto& entry, const auto& setup) {
    ProcessOptions command = server_command(options, entry, setup);
    command.program = program;
    return command;
  };
  if (given.disk.bytes == 0U) {
    spdlog::warn("without the disk cache, a model that is unloaded forgets its conversations");
  }
  catch_stop_signals();
  log_token_file(options.server);  // the router answers /health as soon as it is constructed
  server::Router router(options);
  const std::jthread clear_watch(follow_clears, std::ref(router));
  log_address(options.server, router.port());
  HeapTrimmer heap;
  while (!wait_for_stop_signal(std::chrono::milliseconds(50))) {
    heap.trim_if_due();
    if (const std::optional<int> status = router.failed_start()) return *status;
  }
  if (!options.is_single) spdlog::info("stopping");
  force_exit_after(kLongestRouterStop);
  router.stop();
  return EXIT_SUCCESS;
}

bool is_load_check() {
  return !env_variable(kCheckVariable).empty();
}

Settings parse_process_settings(Arguments arguments) {
  const std::string socket = env_variable(kSocketVariable);
  Settings settings = parse_command_line(arguments, /*is_behind_router=*/!socket.empty());
  if (socket.empty()) return settings;
  settings.server = {.socket = socket,
                     .keys = split(env_variable(kKeysVariable), '\n'),
                     .owner_token = env_variable(kTokenVariable),
                     .keys_share_cache = settings.server.keys_share_cache,
                     .serves_page = false,
                     .threads = settings.server.threads,
                     .timeout = settings.server.timeout};
  settings.log.name = env_variable(kNameVariable);
  if (!settings.log.name.empty()) settings.alias = settings.log.name;
  return settings;
}

}  // namespace reprise::cli
