// The command line of `reprise bench`.
#pragma once

#include <optional>
#include <string>

#include "cli/args/settings.h"
#include "cli/bench/api.h"
#include "cli/commands/subcommand.h"

namespace reprise::cli::bench {

struct BenchOptions {
  bool as_json = false;
  int seconds = 180;
  CommandWords flags;  // the server's
  Settings settings;
  std::optional<ApiClient> running;  // empty if the benchmark starts the server
  std::optional<ApiClient> against;
  std::string against_model;
};

// Throws an Error that names the flag at fault.
BenchOptions parse_options(CommandWords words);

// The server's flags from every source, with their secrets left out.
std::string shown_flags(const CommandWords& flags);

}  // namespace reprise::cli::bench
