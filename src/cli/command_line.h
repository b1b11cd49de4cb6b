#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "cli/settings.h"

namespace reprise::cli {

using Arguments = std::span<const std::string>;
using Metadata = std::function<std::optional<std::string>(const std::string& key)>;

// Applies the flags in order over `settings`, so a repeated one takes its last value. Throws an
// Error that names the flag at fault.
Settings parse_command_line(Arguments arguments, Settings settings = {});

// The defaults, with the sampling that a GGUF's general.sampling.* keys recommend.
Settings recommended_settings(const Metadata& metadata);

std::string usage();

}  // namespace reprise::cli
