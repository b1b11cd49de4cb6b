// Downloads models from the Hugging Face hub for -hf, into the download cache that huggingface_hub
// and llama.cpp also use. Several processes may download at once.
#pragma once

#include <filesystem>
#include <string>

#include "cli/download/hub_catalog.h"

namespace reprise::cli {

struct HubAccess {
  std::string token;  // empty uses the token that `hf auth login` saved
  bool offline = false;
};

struct ModelFiles {
  std::filesystem::path model;      // of a split model, the first shard
  std::filesystem::path projector;  // empty if there is none, or none was asked for
  std::filesystem::path draft;      // empty if there is none, or none was asked for
};

// Returns the paths of a model's files, after downloading and verifying those that the download
// cache lacks. When offline, or if the download fails, it returns a cached copy. Throws an Error if
// there is none, and the next call then resumes the partial download. It honours the usual HF_*
// environment variables.
ModelFiles fetch_model(const HubModel& model, const HubAccess& access, HubWanted wanted);

// The models that are in the download cache. The list may name a model twice.
std::vector<HubModel> cached_models();

}  // namespace reprise::cli
