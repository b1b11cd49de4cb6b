#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// Runs `reprise launch`, which runs a coding agent on a local server, and starts that server if
// necessary. `words` are the arguments after "launch". Returns the agent's exit status, or throws
// an Error if the agent cannot be started.
int launch_command(CommandWords words);

}  // namespace reprise::cli
