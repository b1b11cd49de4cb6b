// The cache knows a model by its file or its download. Users also know it by a router's name for
// it, or by --alias, so each server notes those names in the cache folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/args/settings.h"

namespace reprise::cli {

// `model` is the cache's name. A folder that cannot be written keeps the notes that it has.
void record_aliases(const Settings& settings, const std::string& model);

// The cache's name of the model that was last served under `alias`.
std::optional<std::string> model_with_alias(const std::filesystem::path& folder,
                                            const std::string& alias);

}  // namespace reprise::cli
