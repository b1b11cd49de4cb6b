#pragma once

#include <filesystem>

namespace reprise {

// A new private folder in the system's place for temporary files. The destructor removes it with
// all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();  // throws an Error
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace reprise
