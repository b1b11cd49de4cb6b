#pragma once

#include <filesystem>
#include <mutex>

#include "base/os/open_file.h"

namespace reprise {

// Tells whether a file's content may have changed since the watch was made. The engine watches the
// model's files with it, since weights that are mapped into memory change when their file does.
//
// Moving, replacing or deleting the file's name does not count, because it changes nothing for a
// process that has the file mapped. Any thread may call it.
class FileWatch {
 public:
  // Throws an Error if the file cannot be opened.
  explicit FileWatch(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  // Compares the file's size and times, and reads no content. Once it has returned true, it always
  // does.
  bool has_changed() const;

 private:
  std::filesystem::path path_;
  OpenFile file_;
  mutable std::mutex mutex_;
  mutable FileStatus last_;  // at the previous call
  mutable bool has_changed_ = false;
};

}  // namespace reprise
