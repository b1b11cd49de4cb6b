#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/options.h"
#include "base/sampling.h"
#include "chat/options.h"
#include "cli/hub_catalog.h"
#include "engine/model.h"
#include "schedule/scheduler.h"

namespace reprise::cli {

enum class Command : std::uint8_t { kServe, kHelp, kVersion };

// What the command line asks for. Defaults are llama-server's.
struct Settings {
  Command command = Command::kServe;
  bool verbose = false;

  engine::ModelOptions model;  // the path is empty unless -m names one
  std::optional<HubModel> hub_model;
  bool offline = false;
  std::string alias;
  chat::PrompterOptions chat;  // an empty template takes the model's

  api::ServerOptions server;

  // Its context and threads are not final: see scheduler_options().
  schedule::SchedulerOptions scheduler;
  schedule::DiskOptions disk;  // its folder is empty unless a flag names one
  std::filesystem::path slot_folder;
  std::optional<int> context;
  int batch = 2048;
  int threads = 0;  // 0 is every usable core
  std::optional<int> batch_threads;

  Sampling sampling;
  bool own_dry_breakers = false;  // a flag has replaced the default ones
  std::optional<int> max_tokens;
};

// Fills in what the command line leaves to the model and the machine.
schedule::SchedulerOptions scheduler_options(const Settings& settings, int trained_context,
                                             int cores);

}  // namespace reprise::cli
