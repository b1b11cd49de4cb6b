#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Call it before anything is logged.
void start_log(const Settings& settings);

// Keeps the line out of --log-file, which other users may be able to read.
void log_secret(const std::string& line);

}  // namespace reprise::cli
