#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// `reprise cache`, given the words after it. Returns the exit status, or throws.
int cache_command(CommandWords words);

}  // namespace reprise::cli
