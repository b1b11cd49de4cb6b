#pragma once

#include <vector>

#include "cli/args/command_line.h"
#include "server/router/router_options.h"

namespace reprise::cli {

// Lists the models that a router can serve: those in the download cache, in --models-dir and in
// --models-preset. A model's arguments are the preset [*], then its own preset, then `arguments`,
// so the later ones override. `settings` must have been parsed from `arguments`. Throws an Error
// for a preset with which no server could start.
std::vector<server::ModelEntry> list_models(const Settings& settings, Arguments arguments);

}  // namespace reprise::cli
