// Makes a cache folder's index agree with the entries' files, after a crash, the loss of the index,
// or a person who deleted files. The files are the truth, and the index is derived from them.
#pragma once

#include <filesystem>
#include <vector>

#include "storage/disk/locked_index.h"

namespace reprise::storage {

// Adds to the index each intact file that it lacks. Returns the names of the unusable entries,
// which the caller must remove: those whose file is damaged or missing, and all that hang from one.
// The caller must hold the folder's lock. Throws if the disk or the index fails.
std::vector<Key> reconcile(LockedIndex& locked_index, const std::filesystem::path& state_folder);

}  // namespace reprise::storage
