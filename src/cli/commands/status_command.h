#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// Runs `reprise status`, which asks a running server for its models, open requests and cache, and
// prints them. `words` are the arguments after "status". Returns the exit status, or throws.
int status_command(CommandWords words);

}  // namespace reprise::cli
