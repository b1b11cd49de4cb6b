#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Gives `server` the token that proves that a caller owns it, if it has no keys. That is kept in
// the cache folder, readable by this user alone. If it cannot be kept there, it is new for this
// run.
void set_owner_token(const Settings& settings, server::ServerOptions& server);

}  // namespace reprise::cli
