#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/os/process.h"
#include "server/options.h"

namespace reprise::server {

// A model that the router can start.
struct ModelEntry {
  std::string name;
  std::vector<std::string> aliases;
  std::vector<std::string> arguments;  // of its server
  std::optional<std::chrono::seconds> sleeps_after;
  bool loads_at_start = false;
  bool is_listed = true;
  bool sees_images = false;
  std::vector<std::string> shown_arguments;  // those that any caller may see
  int context = 0;                           // if a flag gives it
  std::filesystem::path cache_folder;        // empty without a disk cache
};

// How the router and one of its servers meet.
struct Rendezvous {
  std::filesystem::path socket;  // for the server to listen on
  std::filesystem::path lease;   // the server is to stop once nobody has a lock on this
  bool has_run = false;          // this model has been loaded before
  bool only_checks = false;      // it is to get and check its files, and exit without loading
};

struct RouterOptions {
  ServerOptions server;
  std::function<std::vector<ModelEntry>()> list_models;
  std::function<ProcessOptions(const ModelEntry&, const Rendezvous&)> command;
  int most_loaded = 4;  // 0 is no limit
  bool autoloads = true;
  // There is one model, which takes every request. The router is there only to let it sleep.
  bool is_single = false;

  std::chrono::seconds heartbeat{10};        // of a stream that waits for its model
  std::chrono::seconds longest_wait{600};    // of a request for its model
  std::chrono::seconds longest_silence{20};  // of a model's process, before it is killed
  std::chrono::seconds longest_stop{83};     // likewise; by itself it gives up after 80
};

}  // namespace reprise::server
