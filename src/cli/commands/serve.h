#pragma once

#include <string>

#include "cli/args/command_line.h"

namespace reprise::cli {

std::string server_url(const std::string& host, int port);
// Says where clients and the page are served.
void log_address(const server::ServerOptions& options, int port);

// Loads the model and serves it until SIGTERM or SIGINT. `given` are the parsed `arguments`.
// Throws an Error if it cannot start.
void serve(Settings given, Arguments arguments);

}  // namespace reprise::cli
