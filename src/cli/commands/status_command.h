#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// `reprise status`, given the words after it. Returns the exit status, or throws.
int status_command(CommandWords words);

}  // namespace reprise::cli
