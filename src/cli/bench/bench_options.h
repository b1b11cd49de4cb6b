// The command line of `reprise bench`.
#pragma once

#include <optional>
#include <string>

#include "cli/args/settings.h"
#include "cli/bench/api.h"
#include "cli/commands/subcommand.h"

namespace reprise::cli::bench {

struct Options {
  bool as_json = false;
  int seconds = 180;
  Words flags;  // the server's
  Settings settings;
  std::optional<Api> running;  // empty if the benchmark starts the server
  std::optional<Api> against;
  std::string against_model;
};

// Throws an Error that names the flag at fault.
Options parse_options(Words words);

// The server's flags from every source, with their secrets left out.
std::string shown_flags(const Words& flags);

}  // namespace reprise::cli::bench
