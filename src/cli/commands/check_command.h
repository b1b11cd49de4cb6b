#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// `reprise check`, given the words after it. Returns the exit status, or throws.
int check_command(CommandWords words);

}  // namespace reprise::cli
