#pragma once

#include <filesystem>

#include "cli/hub_catalog.h"

namespace reprise::cli {

// The path of a hub model's first file, after downloading what the cache lacks. If the hub does not
// give the model, or when `offline`, a copy in the cache serves. Throws an Error if there is none;
// the next call goes on from the bytes that arrived. Reads the usual HF_* environment variables.
std::filesystem::path fetch_model(const HubModel& model, bool offline);

}  // namespace reprise::cli
