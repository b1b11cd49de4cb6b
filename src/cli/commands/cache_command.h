#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// Runs `reprise cache`, which lists, verifies or clears a cache folder without a server. `words`
// are the arguments after "cache". Returns the exit status, or throws.
int cache_command(CommandWords words);

}  // namespace reprise::cli
