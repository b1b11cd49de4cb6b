#pragma once

#include "cli/commands/subcommand.h"

namespace reprise::cli {

// Runs `reprise bench`, which measures one server or compares two. `words` are the arguments after
// "bench". Returns the exit status, or throws an Error. In both cases, and after Ctrl-C, a server
// that it started has stopped, and its chats have been erased from any Reprise server.
int bench_command(CommandWords words);

}  // namespace reprise::cli
