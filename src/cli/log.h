#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Call it before anything is logged.
void start_log(const Settings& settings);

}  // namespace reprise::cli
