#pragma once

#include "cli/args/command_line.h"

namespace reprise::cli {

// A model that is named is served alone, whatever the router's flags say.
bool serves_several(const Settings& settings);
// For several models, or for one that sleeps.
bool needs_router(const Settings& settings);

// Runs the router until SIGTERM or SIGINT, and returns the exit status. `given` are the parsed
// `arguments`. Throws an Error if it cannot start.
int route(const Settings& given, Arguments arguments);

// Whether a router has started this process only to check its model's files.
bool is_load_check();

// The same as parse_command_line, but a process that a router has started listens for that alone.
Settings parse_process_settings(Arguments arguments);

}  // namespace reprise::cli
