// Turns the server's command line, with the environment and config.ini, into Settings.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/args/given_flags.h"
#include "cli/args/settings.h"

namespace reprise::cli {

// Returns the value of a key in a GGUF's metadata, if it has that key.
using MetadataLookup = std::function<std::optional<std::string>(const std::string& key)>;

// Applies llama.cpp's config.ini, then the flags' environment variables, then `arguments`. A flag
// that is repeated takes its last value. Throws an Error that names the flag or variable at fault.
//
// With `is_behind_router`, --api-key-file is not read. The router has already read it, and passes
// the keys to the servers that it starts.
Settings parse_command_line(Arguments arguments, bool is_behind_router = false);

// Returns the default sampling for requests. That is `settings.sampling`, plus what the GGUF's
// general.sampling.* keys recommend for each value that no flag or variable has set. `settings`
// must have been parsed from `arguments`. A bad value in the GGUF is logged and ignored.
Sampling recommended_sampling(Settings settings, Arguments arguments,
                              const MetadataLookup& metadata);

}  // namespace reprise::cli
