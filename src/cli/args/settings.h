#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/sampling.h"
#include "chat/options.h"
#include "cli/download/hub.h"
#include "engine/model/fit.h"
#include "engine/model/library.h"
#include "engine/model/model.h"
#include "scheduler/engine_client.h"
#include "server/options.h"

namespace reprise::cli {

enum class Command : std::uint8_t { kServe, kHelp, kFullHelp, kVersion };

struct LogOptions {
  int verbosity = 3;  // llama-server's scale: 1 is errors, 4 is everything
  std::filesystem::path file;
  std::optional<bool> colours;  // empty colours a terminal
  bool levels = true;
  bool times = true;
  std::string name;  // of the model, where several share the log
};

struct RouterSettings {
  bool is_asked_for = false;  // by one of the --models flags
  std::filesystem::path folder;
  std::filesystem::path presets;
  int most_loaded = 4;
  bool autoloads = true;
  std::optional<std::chrono::seconds> sleeps_after;
};

// What the command line asks for. Defaults are llama-server's.
struct Settings {
  Command command = Command::kServe;
  LogOptions log;
  std::vector<std::string> notes;  // for the log: the flags that have no effect, and why
  std::vector<std::string> warnings;

  engine::ModelOptions model;  // the path is empty unless -m names one
  std::optional<HubModel> hub_model;
  std::optional<HubModel> hub_draft;
  HubAccess hub;
  std::string alias;
  std::vector<std::string> aliases;  // that one, and more
  engine::FitOptions fit;
  std::vector<std::string> rpc_servers;
  std::optional<engine::Numa> numa;
  std::string cpu_kernels = "auto";
  bool runs_self_test = true;
  bool uses_projector = true;
  bool may_use_mtp = true;  // one that came with the model, as no flag chooses a draft

  chat::PromptOptions chat;                  // its template is not final: see prompt_options()
  std::optional<std::string> chat_template;  // unset takes the model's
  std::string template_arguments = "{}";     // a JSON object

  server::ServerOptions server;
  RouterSettings router;
  std::chrono::seconds heartbeat{10};

  // Its context, micro-batch and threads are not final: see scheduler_options().
  scheduler::SchedulerOptions scheduler;
  scheduler::DiskOptions disk;  // its folder is empty unless a flag names one
  std::string bucket_url;       // of a shared store, or empty
  std::filesystem::path slot_folder;
  std::optional<int> context;
  std::optional<int> micro_batch;
  int batch = 2048;
  bool follows_editors = false;
  int threads = 0;  // 0 is every usable core
  std::optional<int> batch_threads;

  // For the fields that a request leaves out.
  Sampling sampling;
  std::optional<int> max_tokens;
  bool cache_prompt = true;

  // These bear on other flags, wherever those stand. Parsing carries them out.
  std::string hub_file;
  std::set<engine::DraftKind> draft_kinds{engine::DraftKind::kNgram};
  std::string unsupported_draft_kind;  // a kind of llama-server's that Reprise does not have
  bool applies_adapters = true;
  bool has_own_dry_breakers = false;  // a flag has replaced the default ones
  bool parses_escapes = true;
};

// Throws an Error if neither a flag nor the environment names one.
std::filesystem::path cache_folder(const Settings& settings);

// From --cache-url and the AWS_ variables. Throws a kInvalid Error if they cannot work.
std::optional<storage::BucketOptions> bucket_options(const Settings& settings);

// These fill in what the command line leaves to the model and the machine.
scheduler::SchedulerOptions scheduler_options(const Settings& settings, int trained_context,
                                              int cores);
chat::PromptOptions prompt_options(const Settings& settings, const engine::Model& model);

}  // namespace reprise::cli
