#include "storage/disk/folder_layout.h"

#include <string>

#include "storage/entry.h"

namespace reprise::storage {
namespace fs = std::filesystem;

fs::path state_folder_in(const fs::path& cache_folder) {
  return cache_folder / ("state-v" + std::to_string(kFormatVersion));
}

fs::path entry_file(const fs::path& state_folder, Key name) {
  return state_folder / (name.hex() + ".entry");
}

std::optional<Key> entry_name(const fs::path& file) {
  if (file.extension() != ".entry") return std::nullopt;
  return Key::from_hex(file.stem().string());
}

std::map<Key, fs::path> list_entry_files(const fs::path& state_folder) {
  std::map<Key, fs::path> files;
  for (const fs::directory_entry& file : fs::directory_iterator(state_folder)) {
    const std::optional<Key> name = entry_name(file.path());
    if (name && file.is_regular_file()) files[*name] = file.path();
  }
  return files;
}

std::size_t size_on_disk(std::size_t bytes) {
  constexpr std::size_t kUnit = 4096;
  return (bytes + kUnit - 1) / kUnit * kUnit;
}

}  // namespace reprise::storage
