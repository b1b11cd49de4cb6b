#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// `reprise launch`, given the words after it. Returns the agent's exit status, or throws an Error
// if it cannot be started.
int launch_command(CommandWords words);

}  // namespace reprise::cli
