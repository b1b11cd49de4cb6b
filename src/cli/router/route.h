#pragma once

#include "cli/args/command_line.h"

namespace reprise::cli {

// Whether these settings ask for several models, or for one that sleeps.
bool needs_router(const Settings& settings);

// Runs the router until SIGTERM or SIGINT, and returns the exit status. `given` are the parsed
// `arguments`. Throws an Error if it cannot start.
int route(const Settings& given, Arguments arguments);

// If a router has started this process, makes `settings` listen for that alone.
void follow_router(Settings& settings);

}  // namespace reprise::cli
