#pragma once

#include <filesystem>
#include <string>

#include "cli/download/hub_catalog.h"

namespace reprise::cli {

struct HubAccess {
  std::string token;  // empty takes that of `hf auth login`
  bool offline = false;
};

struct ModelFiles {
  std::filesystem::path model;      // its first file
  std::filesystem::path projector;  // empty if there is none, or none was asked for
  std::filesystem::path draft;      // likewise
};

// A hub model's files, after downloading and checking what the cache lacks. If the hub does not
// give the model, or when offline, a copy in the cache serves. Throws an Error if there is none;
// the next call goes on from the bytes that arrived. Reads the usual HF_* environment variables.
ModelFiles fetch_model(const HubModel& model, const HubAccess& access, HubWanted wanted);

// Those that the download cache has.
std::vector<HubModel> cached_models();

}  // namespace reprise::cli
