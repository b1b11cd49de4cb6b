// The rows of the flag table (see flags.h) for HTTP, the router, access, the cache and the log.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <limits>

#include "base/bytes.h"
#include "base/error.h"
#include "cli/args/flags.h"
#include "cli/args/settings.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

constexpr int kMostHttpThreads = 1024;

void set_host(Settings& settings, Text value) {
  if (value.ends_with(".sock")) {
    throw Error(Error::Kind::kInvalid, "Unix sockets are not served; listen on 127.0.0.1");
  }
  settings.server.host = value;
}

void set_heartbeat(Settings& settings, Text value) {
  constexpr std::chrono::years kNever{1};
  const int seconds = to_seconds(value, -1);
  settings.heartbeat = seconds > 0 ? std::chrono::seconds(seconds) : kNever;
}

void add_items(std::vector<std::string>& list, const std::vector<std::string>& items) {
  list.insert(list.end(), items.begin(), items.end());
}

// An empty list is an error. Otherwise an empty key file would silently leave the server open to
// all.
void add_keys(Settings& settings, const std::vector<std::string>& keys) {
  if (keys.empty()) throw Error(Error::Kind::kInvalid, "holds no key");
  add_items(settings.server.keys, keys);
}

void add_key_file(Settings& settings, Text path) {
  std::string text = read_text_file(path);
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  add_keys(settings, lines);
}

// -1 is no limit. It is stored as half the largest size, so that sums with it do not overflow.
void set_cache_ram(Settings& settings, Text value) {
  const bool has_no_limit = trimmed(value).starts_with('-') && to_int(value, -1) == -1;
  settings.scheduler.ram_bytes =
      has_no_limit ? std::numeric_limits<std::size_t>::max() / 2 : to_bytes(value, kMiB);
}

std::filesystem::path to_folder(Text value) {
  std::filesystem::path folder = to_path(value);
  if (is_directory(folder)) return folder;
  throw Error(Error::Kind::kInvalid, "there is no folder " + folder.string());
}

constexpr Flag kGeneral[] = {
    {"-h, --help, --usage", "", "", "print examples and the common flags",
     [](Settings& s, Text) { s.command = Command::kHelp; }},
    {"--help-all", "", "", "print every flag, with its environment variables",
     [](Settings& s, Text) { s.command = Command::kFullHelp; }},
    {"--version, --list-devices", "", "", "print the versions, the back ends and the devices",
     [](Settings& s, Text) { s.command = Command::kVersion; }},
    {"--host", "HOST", "HOST", "address to listen on (127.0.0.1)", set_host},
    {"--port", "PORT", "PORT", "port to listen on; 0 takes a free one (8080)",
     [](Settings& s, Text v) { s.server.port = to_int(v, 0, 65535); }},
    {"-to, --timeout", "SECONDS", "TIMEOUT",
     "drop a client that neither sends nor reads so long (10)",
     [](Settings& s, Text v) { s.server.timeout = std::chrono::seconds(to_seconds(v, 1)); }},
    {"--threads-http", "N", "THREADS_HTTP", "HTTP threads to keep ready; more start as needed",
     [](Settings& s, Text v) { s.server.threads = std::max(to_int(v, -1, kMostHttpThreads), 0); }},
    {"--sse-ping-interval", "SECONDS", "SSE_PING_INTERVAL",
     "the longest that a stream stays silent; -1 is no limit (10)", set_heartbeat},
    {"--ui, --webui | --no-ui, --no-webui", "", "UI, WEBUI", "serve the page at / (on)",
     [](Settings& s, Text v) { s.server.serves_page = to_bool(v); }},
};

// Records that a --models-* flag was given, and returns the settings for that flag to change.
RouterSettings& ask_for_router(Settings& settings) {
  settings.router.is_asked_for = true;
  return settings.router;
}

void set_sleep(Settings& settings, Text value) {
  const int seconds = to_seconds(value, -1);
  if (seconds == 0) throw expected("1 or more, or -1", value);
  settings.router.sleeps_after = std::chrono::seconds(seconds);
  if (seconds < 0) settings.router.sleeps_after.reset();
}

constexpr Flag kRouter[] = {
    {"--models-dir", "FOLDER", "MODELS_DIR", "serve the models in this folder",
     [](Settings& s, Text v) { ask_for_router(s).folder = to_folder(v); }},
    {"--models-preset", "FILE", "MODELS_PRESET", "an INI file of models, and of their flags",
     [](Settings& s, Text v) { ask_for_router(s).presets = to_path(v); }},
    {"--models-max", "N", "MODELS_MAX", "most models that are loaded at once; 0 is no limit (4)",
     [](Settings& s, Text v) { ask_for_router(s).most_loaded = to_int(v, 0); }},
    {"--models-autoload | --no-models-autoload", "", "MODELS_AUTOLOAD",
     "load a model when a request names it (on)",
     [](Settings& s, Text v) { ask_for_router(s).autoloads = to_bool(v); }},
    {"--sleep-idle-seconds", "SECONDS", "", "unload a model that is idle so long; -1 is never (-1)",
     set_sleep},
};

constexpr Flag kAccess[] = {
    {"--api-key", "KEY,...", "LLAMA_API_KEY",
     "keys that requests must carry, each with its own cache; repeat for more",
     [](Settings& s, Text v) { add_keys(s, to_list(v)); }, /*harmless=*/"", /*is_secret=*/true},
    {"--api-key-file", "FILE", "API_KEY_FILE", "more keys, one on a line; # starts a comment line",
     add_key_file},
    {"--cache-share-keys", "", "",
     "let all keys share one cache, or without keys all users and addresses",
     [](Settings& s, Text) { s.server.keys_share_cache = true; }},
    {"--cors-origins", "ORIGIN,...", "CORS_ORIGINS",
     "other sites' pages that may call it, or *; repeat for more",
     [](Settings& s, Text v) { add_items(s.server.cors_origins, to_list(v)); }},
    {"--allowed-hosts", "HOST,...", "",
     "other names that it answers to on loopback, or *; repeat for more",
     [](Settings& s, Text v) { add_items(s.server.allowed_hosts, to_list(v)); }},
};

constexpr Flag kCache[] = {
    {"-cram, --cache-ram", "MIB", "CACHE_RAM",
     "RAM for saved state; -1 is no limit (a quarter of what the model leaves, up to 32G)",
     set_cache_ram},
    {"--cache-disk", "MIB", "CACHE_DISK",
     "disk for saved state; 0 is off (a tenth of the free space, up to 100G)",
     [](Settings& s, Text v) { s.disk.bytes = to_bytes(v, kMiB); }},
    {"--cache-dir", "FOLDER", "CACHE_DIR",
     "where it goes (reprise in $XDG_CACHE_HOME, ~/.cache or %LOCALAPPDATA%)",
     [](Settings& s, Text v) { s.disk.folder = to_path(v); }},
    {"--cache-write-budget", "GIB", "CACHE_WRITE_BUDGET",
     "most that is written there in a day (100)",
     [](Settings& s, Text v) { s.disk.daily_writes = to_bytes(v, 1024 * kMiB); }},
    {"--cache-url", "URL", "CACHE_URL", "a store that several servers share",
     [](Settings& s, Text v) { s.bucket_url = v; }, /*harmless=*/"", /*is_secret=*/true},
    {"--cache-prompt | --no-cache-prompt", "", "CACHE_PROMPT",
     "reuse saved state, if a request does not say (on)",
     [](Settings& s, Text v) { s.cache_prompt = to_bool(v); }},
    {"--cache-reuse", "N", "CACHE_REUSE",
     "above 0, lay out /infill's prompts so that an editor's moving context is reused (0)",
     [](Settings& s, Text v) { s.follows_editors = to_tokens(v) > 0; }},
    {"--read-ahead | --no-read-ahead", "", "READ_AHEAD",
     "prefill the start of the next turn in idle time (on)",
     [](Settings& s, Text v) { s.scheduler.prefills_when_idle = to_bool(v); }},
    {"--slot-save-path", "FOLDER", "", "where /slots saves and restores conversations",
     [](Settings& s, Text v) { s.slot_folder = to_folder(v); }},
};

constexpr Flag kLog[] = {
    {"-v, --verbose, --log-verbose", "", "", "log more, with libllama's own log",
     [](Settings& s, Text) { s.log.verbosity = 4; }},
    {"-lv, --verbosity, --log-verbosity", "N", "LOG_VERBOSITY, LLAMA_LOG_VERBOSITY",
     "0: nothing; 1: errors; 2: warnings; 4: as --verbose (3)",
     [](Settings& s, Text v) { s.log.verbosity = to_int(v, 0); }},
    {"--log-disable", "", "", "log nothing", [](Settings& s, Text) { s.log.verbosity = 0; }},
    {"--log-file", "FILE", "LOG_FILE, LLAMA_LOG_FILE", "append the log to a file as well",
     [](Settings& s, Text v) { s.log.file = to_path(v); }},
    {"--log-colors", "[on|off|auto]", "LOG_COLORS, LLAMA_LOG_COLORS",
     "colour the log on stderr (auto)", [](Settings& s, Text v) { s.log.colours = to_switch(v); }},
    {"--log-prefix | --no-log-prefix", "", "LOG_PREFIX", "start a line with its level (on)",
     [](Settings& s, Text v) { s.log.levels = to_bool(v); }},
    {"--log-timestamps | --no-log-timestamps", "", "LOG_TIMESTAMPS", "and with the time (on)",
     [](Settings& s, Text v) { s.log.times = to_bool(v); }},
};

}  // namespace

std::vector<FlagGroup> server_flags() {
  return {{"Server", kGeneral},
          {"Several models, and sleep", kRouter},
          {"Access", kAccess},
          {"Cache", kCache},
          {"Log", kLog}};
}

}  // namespace reprise::cli
