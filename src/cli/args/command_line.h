#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/args/given_flags.h"
#include "cli/args/settings.h"

namespace reprise::cli {

using MetadataLookup = std::function<std::optional<std::string>(const std::string& key)>;

// Applies config.ini, the flags' variables and then the flags, so a repeated one takes its last
// value. Throws an Error that names the flag or variable at fault.
// A server behind a router gets its keys from that, and does not read their file again.
Settings parse_command_line(Arguments arguments, bool is_behind_router = false);

// The sampling of `settings`, which are the parsed `arguments`, with what a GGUF's
// general.sampling.* keys recommend where no flag or variable says otherwise.
Sampling recommended_sampling(Settings settings, Arguments arguments,
                              const MetadataLookup& metadata);

}  // namespace reprise::cli
