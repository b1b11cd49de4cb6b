// Sets up the process's log, which is spdlog's default logger.
#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Sends the log to stderr, and to --log-file if that is given. Call it once, before anything is
// logged. Throws an Error if the file cannot be opened.
void start_log(const Settings& settings);

// Logs a line that holds the owner's token, to stderr only. It is kept out of --log-file, which
// other users may be able to read. Any thread may call it, after start_log().
void log_secret(const std::string& line);

}  // namespace reprise::cli
