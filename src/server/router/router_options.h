#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/os/child_process.h"
#include "server/options.h"

namespace reprise::server {

// A model that the router can start.
struct ModelEntry {
  std::string name;
  std::vector<std::string> aliases;
  std::vector<std::string> arguments;  // the command-line arguments of its server
  // The model's process is stopped after it has been idle for this long.
  std::optional<std::chrono::seconds> sleeps_after;
  bool loads_at_start = false;
  bool is_listed = true;
  bool sees_images = false;
  std::vector<std::string> shown_arguments;  // the arguments that any caller may see
  int context = 0;                           // in tokens; 0 unless a flag gives it
  std::filesystem::path cache_folder;        // empty without a disk cache
};

// What the router tells a model's process when it starts that process.
struct ModelProcessSetup {
  std::filesystem::path socket;  // for the server to listen on
  std::filesystem::path lease;   // the server stops once this file is no longer locked
  bool has_run = false;          // this model has been loaded before
  bool only_checks = false;      // only download and check the files, then exit
};

struct RouterOptions {
  ServerOptions server;
  std::function<std::vector<ModelEntry>()> list_models;
  // Returns the command that starts a model's process.
  std::function<ProcessOptions(const ModelEntry&, const ModelProcessSetup&)> command;
  int most_loaded = 4;  // models at once; 0 is no limit
  // Whether a request loads its model, if that is not loaded.
  bool autoloads = true;
  // Single-model mode: one model takes every request, and the router exists only to let it sleep.
  bool is_single = false;

  // The interval between heartbeats of a stream that waits for its model.
  std::chrono::seconds heartbeat{10};
  // A request that has waited this long for its model fails.
  std::chrono::seconds longest_wait{600};
  // A model's process is killed if it has not answered for this long.
  std::chrono::seconds longest_silence{20};
  // A process is killed if it takes this long to stop. By itself it gives up saving after 80 s.
  std::chrono::seconds longest_stop{83};
};

}  // namespace reprise::server
