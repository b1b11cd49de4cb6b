#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

namespace reprise::testing {

// A new folder for one test, which is removed with all that it holds. file_faults.h recognises it
// by its name.
class TempFolder {
 public:
  TempFolder() { std::filesystem::create_directories(path); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  // The files at any depth whose names end with `extension`.
  std::vector<std::filesystem::path> files(const std::string& extension = "") const {
    std::vector<std::filesystem::path> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      if (entry.is_regular_file() && entry.path().string().ends_with(extension))
        all.push_back(entry);
    }
    return all;
  }

  // The total size of those files.
  std::size_t bytes(const std::string& extension = "") const {
    std::size_t total = 0;
    for (const auto& file : files(extension)) total += std::filesystem::file_size(file);
    return total;
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     ("reprise-test-" + std::to_string(std::random_device()()));
};

// Damages one byte of a file. A second call restores it.
inline void flip_byte(const std::filesystem::path& file, std::streamoff at) {
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const int old = stream.seekg(at).get();
  stream.seekp(at).put(static_cast<char>(old ^ 0x55));
}

}  // namespace reprise::testing
