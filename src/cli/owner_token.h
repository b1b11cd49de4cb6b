#pragma once

#include <string>

#include "cli/args/settings.h"

namespace reprise::cli {

// What proves that a caller owns a server without keys. It is kept in the cache folder, readable by
// this user alone. If it cannot be kept there, it is new for this run.
std::string owner_token(const Settings& settings);

}  // namespace reprise::cli
