#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// `reprise bench`. Returns the exit status, or throws an Error. Either way, what it started has
// stopped and what it cached is erased.
int bench_command(CommandWords words);

}  // namespace reprise::cli
