#pragma once

#include "cli/settings.h"

namespace reprise::cli {

// Call it before anything is logged.
void start_log(const Settings& settings);

}  // namespace reprise::cli
