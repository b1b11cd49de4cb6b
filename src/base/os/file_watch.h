#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <mutex>

namespace reprise {

// Tells whether an open file's content may have changed. Moving, replacing or deleting its name
// changes nothing for those who have it mapped, and does not count. Any thread may call it.
class FileWatch {
 public:
  // Throws an Error if the file cannot be opened.
  explicit FileWatch(std::filesystem::path path);
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  const std::filesystem::path& path() const { return path_; }
  // Once true, it stays so. It costs one system call.
  bool has_changed() const;

 private:
  bool is_at_path(const struct stat& now) const;

  std::filesystem::path path_;
  int descriptor_;
  mutable std::mutex mutex_;
  mutable struct stat last_{};
  mutable bool has_changed_ = false;
};

// A mapped file that is cut short gives SIGBUS. From this call on, that prints `message` and exits
// with status 1. `message` must live for ever.
void exit_on_truncated_file(const char* message);

}  // namespace reprise
