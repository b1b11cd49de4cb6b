#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include "base/os/open_file.h"

namespace reprise {

// An advisory lock on a file, by which processes take turns. The lock is released when this object
// is destroyed, and also when the process dies, so a crash leaves no stale lock.
class FileLock {
 public:
  static constexpr unsigned kPrivate = 0600;  // a mode that lets only the owner open the file

  // Creates the file with `mode` if it is missing, and waits without a timeout for an exclusive
  // lock. Throws an Error if the file cannot be opened or locked.
  explicit FileLock(const std::filesystem::path& path, unsigned mode = 0664);
  // Like the first constructor, but calls `keeps_waiting` every millisecond while another process
  // holds the lock, and throws once that returns false.
  FileLock(const std::filesystem::path& path, const std::function<bool()>& keeps_waiting,
           unsigned mode = kPrivate);

  // These two neither create the file nor wait. They return nothing if the lock cannot be taken.
  static std::optional<FileLock> try_shared(const std::filesystem::path& path);
  static std::optional<FileLock> try_exclusive(const std::filesystem::path& path);

 private:
  explicit FileLock(OpenFile file) : file_(std::move(file)) {}
  static std::optional<FileLock> try_lock(const std::filesystem::path& path, OpenFile::Lock kind);

  OpenFile file_;
};

}  // namespace reprise
