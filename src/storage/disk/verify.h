// Looking at a cache folder from outside a server. Servers may be using it
// meanwhile. A folder that does not exist is an empty one. Failures throw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/key.h"

namespace reprise::storage {

// The entries under one root: one model, with one set of settings, in one scope.
struct TreeSummary {
  Key root;
  std::string model;  // empty if the index does not say
  std::size_t paths = 0;
  std::size_t spans = 0;
  std::size_t checkpoints = 0;
  std::int64_t tokens = 0;  // each once, however many paths share it
  Position longest = 0;
  std::size_t bytes = 0;
  std::filesystem::file_time_type written = std::filesystem::file_time_type::min();
};

struct Inventory {
  std::vector<TreeSummary> trees;  // the latest written first
  std::size_t unreadable = 0;      // entries whose headers are damaged
};

struct Tally {
  std::size_t entries = 0;
  std::size_t bytes = 0;
};

struct FileFault {
  std::string file;
  std::string problem;
};

struct Verification {
  Tally checked;
  std::vector<FileFault> faults;
};

// Reads only the entries' headers. It creates and changes nothing.
Inventory list_folder(const std::filesystem::path& folder);
// Reads every byte of the entries and the index. It creates and changes nothing.
Verification verify_folder(const std::filesystem::path& folder);
// By name. With a model, only those that are known to be its.
std::map<Key, std::filesystem::path> entry_files(const std::filesystem::path& folder,
                                                 const std::optional<std::string>& model = {});

}  // namespace reprise::storage
