#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// Runs `reprise check`, which tests on this machine that a model is computed correctly and that
// restoring saved state does not change its output. `words` are the arguments after "check".
// Returns the exit status, or throws.
int check_command(CommandWords words);

}  // namespace reprise::cli
