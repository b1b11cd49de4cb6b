// The cache folder names a model by its file name or its Hugging Face repository. Users also know
// the model by its name in a router or by --alias. Each server records those aliases in the cache
// folder, so that `reprise cache clear --model NAME` accepts them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/args/settings.h"

namespace reprise::cli {

// Records that the aliases in `settings` stand for `model`, which is the cache's name for the
// model. Write errors are ignored, so a read-only folder keeps the records that it has.
void record_aliases(const Settings& settings, const std::string& model);

// Returns the cache's name for the model that was last served under `alias`, if there is one.
std::optional<std::string> model_with_alias(const std::filesystem::path& folder,
                                            const std::string& alias);

}  // namespace reprise::cli
