// A file as the operating system sees it, for the calls that C++ streams lack: stat, fsync and
// locks.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>

namespace reprise {

// The part of stat(2) that tells whether a file has changed.
struct FileStatus {
  using Time = std::pair<std::int64_t, std::int64_t>;  // seconds and nanoseconds

  std::uint64_t number = 0;  // the inode number, which all of a file's names share
  std::uint64_t size = 0;
  Time modified;  // of the content; a program can set it to any value
  Time changed;   // of the content or the metadata; a program cannot set it back
  // The link count, mode, owner and group, each of which moves `changed` when it changes. Empty on
  // Windows, whose status does not include a file's rights.
  std::optional<std::array<std::uint64_t, 4>> links_and_rights;
};

// Returns nothing if the file is missing or cannot be examined.
std::optional<FileStatus> file_status(const std::filesystem::path& path);

// Owns the system's handle of an open file. It never stops others from reading, writing, renaming
// or deleting the file, and no child process inherits it. Nothing here throws: after a failure,
// last_system_error() says why.
class OpenFile {
 public:
  // kWrite also allows reading. kCreate is kWrite, and creates the file if it is missing.
  enum class Access : std::uint8_t { kRead, kWrite, kCreate };
  enum class Lock : std::uint8_t { kShared, kExclusive };
  enum class Locking : std::uint8_t { kTaken, kBusy, kFailed };

  // Test the object as a bool to see whether the file was opened. A new file gets the permissions
  // in `mode`, or on Windows those of its folder.
  OpenFile(const std::filesystem::path& path, Access access, unsigned mode = 0);
  OpenFile(OpenFile&& other) noexcept : handle_(std::exchange(other.handle_, kClosed)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  explicit operator bool() const { return handle_ != kClosed; }

  std::optional<FileStatus> status() const;
  // Flushes the file to the disk, and returns whether that worked.
  bool sync() const;
  // Tries to lock the file without waiting. The lock is advisory, so it holds off only those who
  // lock too. It lasts until the file is closed.
  Locking try_lock(Lock kind) const;

 private:
#ifdef _WIN32
  using Handle = std::intptr_t;
#else
  using Handle = int;
#endif
  static constexpr Handle kClosed = -1;

  Handle handle_;
};

}  // namespace reprise
