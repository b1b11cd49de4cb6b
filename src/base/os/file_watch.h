#pragma once

#include <filesystem>
#include <mutex>

#include "base/os/open_file.h"

namespace reprise {

// Tells whether an open file's content may have changed. Moving, replacing or deleting its name
// changes nothing for those who have it mapped, and does not count. Any thread may call it.
class FileWatch {
 public:
  // Throws an Error if the file cannot be opened.
  explicit FileWatch(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  // Once true, it stays so. It reads no content.
  bool has_changed() const;

 private:
  std::filesystem::path path_;
  OpenFile file_;
  mutable std::mutex mutex_;
  mutable FileStatus last_;
  mutable bool has_changed_ = false;
};

}  // namespace reprise
