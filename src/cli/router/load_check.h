#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Downloads the model's files, and throws an Error if one is missing, cut short or no GGUF, or if a
// template that was given does not compile. It loads no weights, so other models can serve
// meanwhile.
void check_loadable(const Settings& settings);

}  // namespace reprise::cli
