// Examines a cache folder for `reprise cache`, from outside any server. Servers may be using the
// folder meanwhile. These functions create and change nothing. A folder that does not exist counts
// as empty, and one that cannot be read makes them throw.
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

// The totals of the entries under one root, that is, of one model with one set of settings in one
// scope.
struct TreeSummary {
  Key root;
  std::string model;      // empty if the index does not say
  std::size_t paths = 0;  // the number of branches that end somewhere
  std::size_t spans = 0;
  std::size_t checkpoints = 0;
  std::int64_t tokens = 0;  // each counts once, however many paths share it
  Position longest = 0;     // the tokens in the longest path
  std::size_t bytes = 0;
  // When the newest entry was written.
  std::filesystem::file_time_type written = std::filesystem::file_time_type::min();
};

struct Inventory {
  std::vector<TreeSummary> trees;  // the most recently written first
  std::size_t unreadable = 0;      // entries whose headers are damaged
};

// A number of entries, and their size.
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

// Summarises the folder. Of the entries, it reads only the headers.
Inventory list_folder(const std::filesystem::path& folder);
// Reads every byte of the entries and the index, and lists what is damaged or missing.
Verification verify_folder(const std::filesystem::path& folder);
// The entries' files, by name. With a `model`, only the files that are known to be that model's.
std::map<Key, std::filesystem::path> entry_files(const std::filesystem::path& folder,
                                                 const std::optional<std::string>& model = {});

}  // namespace reprise::storage
