// `reprise cache clear` empties a cache folder from outside, while servers may be using it. It
// tells them by writing the file `cleared`, which each server polls with a ClearWatch.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "storage/disk/verify.h"

namespace reprise::storage {

// Deletes one model's entries and notes, or those of all models, and returns how much it deleted.
// It works on a full disk too. Other files stay, and so does the count of the day's writes. Throws
// an Error if anything may be left, in the folder or in a server's memory.
Tally clear_folder(const std::filesystem::path& folder, const std::optional<std::string>& model);

}  // namespace reprise::storage
