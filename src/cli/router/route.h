// Starts the router, which serves several models on one port, or lets one model sleep when it is
// idle. The router runs this program again for each loaded model, and forwards requests to it over
// a local socket. This file also has the side of those child processes.
#pragma once

#include "cli/args/command_line.h"

namespace reprise::cli {

// Whether this process should be a router: for several models, or for one that sleeps. It is false
// in a process that a router has started.
bool needs_router(const Settings& settings);

// Runs the router until SIGTERM or SIGINT, and returns the exit status. `given` must have been
// parsed from `arguments`. Throws an Error if the router cannot start.
int route(const Settings& given, Arguments arguments);

// Whether a router has started this process only to check its model's files.
bool is_load_check();

// Like parse_command_line(). But in a process that a router has started, the server listens only on
// the router's socket, and takes its keys, the owner's token and the model's name from the router.
Settings parse_process_settings(Arguments arguments);

}  // namespace reprise::cli
