// Everything that the server's flags can set, and the functions that turn it into the options of
// the other layers. command_line.h fills it in.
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
  std::optional<bool> colours;  // unset uses colours on a terminal only
  bool levels = true;           // start each line with its level
  bool times = true;            // start each line with the time
  // The model's name, which starts each line if a router's models share the log.
  std::string name;
};

// For the router, which serves several models, or unloads an idle one, by running each in a process
// of its own.
struct RouterSettings {
  bool is_asked_for = false;      // a --models-* flag was given
  std::filesystem::path folder;   // --models-dir
  std::filesystem::path presets;  // --models-preset
  int most_loaded = 4;            // --models-max; 0 is no limit
  bool autoloads = true;
  std::optional<std::chrono::seconds> sleeps_after;  // --sleep-idle-seconds
};

// What the command line asks for. The defaults are llama-server's.
struct Settings {
  Command command = Command::kServe;
  LogOptions log;
  // Logged at the start, such as the flags that have no effect. Parsing cannot log these itself,
  // because the log is set up from its result.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  // the same, but logged as warnings

  engine::ModelOptions model;         // its path is empty unless -m names a file
  std::optional<HubModel> hub_model;  // -hf
  std::optional<HubModel> hub_draft;  // -hfd
  HubAccess hub;
  std::string alias;                 // the model's name in the API, if --alias gives one
  std::vector<std::string> aliases;  // all names in --alias, with `alias` first
  engine::FitOptions fit;
  std::vector<std::string> rpc_servers;
  std::optional<engine::Numa> numa;
  std::string cpu_kernels = "auto";
  bool runs_self_test = true;
  bool uses_projector = true;
  // No flag has chosen a draft, so a multi-token prediction layer that came with the model may be
  // used.
  bool may_use_mtp = true;

  // Its template and the template's arguments are filled in by prompt_options().
  chat::PromptOptions chat;
  std::optional<std::string> chat_template;  // unset uses the model's own
  std::string template_arguments = "{}";     // a JSON object

  server::ServerOptions server;
  RouterSettings router;
  std::chrono::seconds heartbeat{10};  // the longest that a stream stays silent

  // Its context, batch sizes, threads and disk are filled in by scheduler_options().
  scheduler::SchedulerOptions scheduler;
  scheduler::DiskOptions disk;        // its folder is empty unless a flag names one
  std::string bucket_url;             // --cache-url, or empty
  std::filesystem::path slot_folder;  // --slot-save-path
  // -c, where 0 is the trained context; unset lets --fit choose.
  std::optional<int> context;
  std::optional<int> micro_batch;
  int batch = 2048;
  bool follows_editors = false;  // --cache-reuse, for editors that call /infill
  int threads = 0;               // 0 is every usable core
  std::optional<int> batch_threads;

  // Defaults for the fields that a request leaves out.
  Sampling sampling;
  std::optional<int> max_tokens;
  bool cache_prompt = true;

  // These flags change the meaning of others, in whichever order they are given. So they are
  // collected here, and parse_command_line() applies them last.
  std::string hub_file;
  std::set<engine::DraftKind> draft_kinds{engine::DraftKind::kNgram};
  // A --spec-type that llama-server has and Reprise lacks.
  std::string unsupported_draft_kind;
  bool applies_adapters = true;
  bool has_own_dry_breakers = false;  // a flag has replaced the default ones
  bool parses_escapes = true;         // whether \n and the like in a DRY breaker are escapes

  // Whether -m or -hf names a model.
  bool names_model() const { return !model.path.empty() || hub_model.has_value(); }
  // Whether the flags ask for a router with several models. A model that -m or -hf names is served
  // alone, even with --models-* flags.
  bool serves_several() const { return router.is_asked_for && !names_model(); }
};

// The folder of the disk cache: --cache-dir, or else "reprise" in the user's cache folder. Throws
// an Error if neither the flag nor the environment names one.
std::filesystem::path cache_folder(const Settings& settings);

// The S3 bucket that --cache-url and the AWS_ variables describe, or nothing without that flag.
// Throws a kInvalid Error if the address or the credentials are missing or malformed. It sends no
// request.
std::optional<storage::BucketOptions> bucket_options(const Settings& settings);

// The scheduler's options, with what the flags leave open taken from the model's `trained_context`
// and the machine's `cores`.
scheduler::SchedulerOptions scheduler_options(const Settings& settings, int trained_context,
                                              int cores);
// The options for rendering chats, with the model's own template unless a flag gives one.
chat::PromptOptions prompt_options(const Settings& settings, const engine::Model& model);

}  // namespace reprise::cli
