#pragma once

#include <vector>

#include "cli/args/command_line.h"
#include "server/router/router_options.h"

namespace reprise::cli {

// The models of the download cache, --models-dir and --models-preset. Each gets the presets of [*],
// then its own, and then `arguments`, which `settings` were parsed from. Throws an Error for a
// preset that could never start.
std::vector<server::ModelEntry> list_models(const Settings& settings, Arguments arguments);

}  // namespace reprise::cli
