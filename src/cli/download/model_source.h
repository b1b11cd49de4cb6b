#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

#include "cli/args/settings.h"

namespace reprise::cli {

struct ModelSource {
  std::filesystem::path path;
  std::filesystem::path projector;    // or empty
  std::filesystem::path draft;        // or empty
  std::filesystem::path offered_mtp;  // a layer that its repository has, if no flag chose a draft
  std::string name;                   // in the API, unless there is an alias
};

// No model is named, and the hub does not give the default.
struct NoDefaultModel : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The model that -m or -hf names. With neither it is a small one from the hub. Throws an Error, or
// NoDefaultModel, if there is none.
ModelSource locate_model(const Settings& settings);

}  // namespace reprise::cli
