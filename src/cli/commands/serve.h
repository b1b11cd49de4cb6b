#pragma once

#include <chrono>
#include <string>

#include "cli/args/command_line.h"

namespace reprise::cli {

std::string server_url(const std::string& host, int port);
// Says where clients and the page are served.
void log_address(const server::ServerOptions& options, int port);

// Ends the process then, for a batch, a disk or a lock that never returns. Stored entries survive
// any exit.
void force_exit_after(std::chrono::seconds timeout);

// Loads the model and serves it until SIGTERM or SIGINT. `given` are the parsed `arguments`.
// Throws an Error if it cannot start.
void serve(Settings given, Arguments arguments);

}  // namespace reprise::cli
