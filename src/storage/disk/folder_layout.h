// Where things are in a cache folder. docs/cache-format.md lists all the files.
//
// The cache folder is the one that the user names. The cache itself lies in a subfolder of it, the
// state folder, which holds one file for each entry, the SQLite index and a lock.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>

#include "base/key.h"

namespace reprise::storage {

// The state folder of a cache folder. Its name includes the format's version, as in "state-v1".
std::filesystem::path state_folder_in(const std::filesystem::path& cache_folder);

// The file that holds the entry of this name.
std::filesystem::path entry_file(const std::filesystem::path& state_folder, Key name);
// The name of the entry in `file`, or nothing if the file is not named like an entry.
std::optional<Key> entry_name(const std::filesystem::path& file);
// All the entries' files, by name. Throws if the state folder cannot be read.
std::map<Key, std::filesystem::path> list_entry_files(const std::filesystem::path& state_folder);

// What a file of this size takes from the budget: file systems allocate 4 KiB at a time.
std::size_t size_on_disk(std::size_t bytes);

}  // namespace reprise::storage
