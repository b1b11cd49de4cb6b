#pragma once

#include "server/router/router_options.h"

namespace reprise::cli {

// Parses `entry.arguments`, and fills in what the router reports or uses while the model is not
// loaded: the flags that callers may see, the context and the cache folder.
void fill_in_from_flags(server::ModelEntry& entry);

}  // namespace reprise::cli
