#pragma once

#include <filesystem>
#include <string>

#include "cli/settings.h"

namespace reprise::cli {

struct ModelSource {
  std::filesystem::path path;
  std::filesystem::path projector;  // or empty
  std::filesystem::path draft;      // or empty
  std::string name;                 // in the API, unless there is an alias
};

// The model that -m or -hf names. With neither it is a small one from the hub or, failing that,
// the random one that the build puts beside the program. Throws an Error if there is none.
ModelSource locate_model(const Settings& settings);

}  // namespace reprise::cli
