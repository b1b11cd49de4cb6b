#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

namespace reprise::storage {

// The files of the conversation that `model` last served, as far as they fit in half of the free
// memory. Throws an Error if the index cannot be read.
std::vector<std::filesystem::path> last_conversation(const std::filesystem::path& folder,
                                                     const std::string& model);

// Reads them into the system's page cache, so that the disk works while the weights load. Whatever
// goes wrong only ends it.
void read_last_conversation(const std::filesystem::path& folder, const std::string& model,
                            const std::stop_token& stop);

}  // namespace reprise::storage
