#pragma once

#include "server/router/router_options.h"

namespace reprise::cli {

// Fills in what the router must know of a model that is not loaded, from the entry's arguments.
void fill_in_from_flags(server::ModelEntry& entry);

}  // namespace reprise::cli
