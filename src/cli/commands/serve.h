#pragma once

#include <string>

#include "cli/args/command_line.h"

namespace reprise::cli {

std::string server_url(const std::string& host, int port);

// Loads the model and serves it until SIGTERM or SIGINT. `given` are the parsed `arguments`.
// Throws an Error if it cannot start.
void serve(const Settings& given, Arguments arguments);

}  // namespace reprise::cli
