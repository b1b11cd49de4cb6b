// Runs the server for one model in this process. The router, in cli/router, shares the helpers for
// starting and stopping.
#pragma once

#include <chrono>
#include <string>

#include "cli/args/command_line.h"

namespace reprise::cli {

// Logs which file holds the owner's token, unless log_address() will print the token itself. Call
// it before /health reports ready, so that whoever waits for that finds the line in the log.
void log_token_file(const server::ServerOptions& options);
// Logs the server's address. On a terminal it also prints a link to the page, with the owner's
// token. A server behind a router logs nothing.
void log_address(const server::ServerOptions& options, int port);

// Starts a thread that ends the process after `timeout`. Call it when stopping begins, in case a
// batch, a disk or a lock never returns. This is safe, because stored entries survive any exit.
void force_exit_after(std::chrono::seconds timeout);

// Loads the model and serves it until SIGTERM or SIGINT, and then saves the recent conversations.
// `given` must have been parsed from `arguments`. Throws an Error if the server cannot start, or if
// the model's file changes while it is served.
void serve(Settings given, Arguments arguments);

}  // namespace reprise::cli
