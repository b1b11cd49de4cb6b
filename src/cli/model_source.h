// Finds the files of the model that the flags name, on the disk or on the Hugging Face hub.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

#include "cli/args/settings.h"

namespace reprise::cli {

// A path is empty if there is no such file.
struct ModelSource {
  std::filesystem::path path;  // of a split model, the first shard
  std::filesystem::path projector;
  std::filesystem::path draft;
  // A multi-token prediction layer in the model's repository, if no flag chose a draft.
  // place_model() decides whether to use it.
  std::filesystem::path offered_mtp;
  // The model's name in the prompt cache's folder. It is also its name in the API, unless there is
  // an alias.
  std::string name;
};

// Thrown if no flag names a model and the default one cannot be downloaded. It has its own exit
// status.
struct NoDefaultModel : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Returns the files of the model that -m or -hf names, and downloads them if necessary. Without
// either flag it uses a small model from the hub. Throws an Error, or NoDefaultModel, if a download
// fails.
ModelSource locate_model(const Settings& settings);

}  // namespace reprise::cli
