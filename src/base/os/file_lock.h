#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include "base/os/open_file.h"

namespace reprise {

// A lock among processes, which ends with its holder. The constructors create the file, wait for an
// exclusive lock while `keeps_waiting`, and throw an Error if they cannot get it.
class FileLock {
 public:
  static constexpr unsigned kPrivate = 0600;

  explicit FileLock(const std::filesystem::path& path, unsigned mode = 0664);
  FileLock(const std::filesystem::path& path, const std::function<bool()>& keeps_waiting,
           unsigned mode = kPrivate);

  // These neither create the file nor wait. They are empty if the lock cannot be had.
  static std::optional<FileLock> try_shared(const std::filesystem::path& path);
  static std::optional<FileLock> try_exclusive(const std::filesystem::path& path);

 private:
  explicit FileLock(OpenFile file) : file_(std::move(file)) {}
  static std::optional<FileLock> try_lock(const std::filesystem::path& path, OpenFile::Lock kind);

  OpenFile file_;
};

}  // namespace reprise
