// The command line of `reprise bench`.
#pragma once

#include <optional>
#include <string>

#include "cli/args/settings.h"
#include "cli/bench/api_client.h"
#include "cli/commands/subcommand.h"

namespace reprise::cli::bench {

struct BenchOptions {
  bool as_json = false;
  int seconds = 180;   // about how long the whole run should take
  CommandWords flags;  // the arguments that are left for the server
  Settings settings;   // parsed from `flags`
  // The first server, if it is already running. Empty if the benchmark starts it.
  std::optional<ApiClient> running;
  std::optional<ApiClient> against;  // the server to compare with, if any
  std::string against_model;         // empty chooses that server's model automatically
};

// Parses the arguments after "bench". Throws an Error that names the flag at fault.
BenchOptions parse_options(CommandWords words);

// The server's flags for the report, including those from the environment and config.ini. Secret
// values are replaced by "...".
std::string shown_flags(const CommandWords& flags);

}  // namespace reprise::cli::bench
