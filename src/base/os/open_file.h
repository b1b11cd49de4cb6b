// The system's handle of a file, for the calls that streams lack.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>

namespace reprise {

struct FileStatus {
  using Time = std::pair<std::int64_t, std::int64_t>;  // seconds and nanoseconds

  std::uint64_t number = 0;  // the same for each of the file's names
  std::uint64_t size = 0;
  Time modified;
  Time changed;  // in any way, and no writer can set it back
  std::optional<std::array<std::uint64_t, 4>> links_and_rights;
};

std::optional<FileStatus> file_status(const std::filesystem::path& path);

// It never stops others from reading, writing, renaming or deleting the file, and no child process
// inherits it. After a failure, last_system_error() says why.
class OpenFile {
 public:
  enum class Access : std::uint8_t { kRead, kWrite, kCreate };
  enum class Lock : std::uint8_t { kShared, kExclusive };
  enum class Locking : std::uint8_t { kTaken, kBusy, kFailed };

  // A new file gets `mode`, or on Windows its folder's rights.
  OpenFile(const std::filesystem::path& path, Access access, unsigned mode = 0);
  OpenFile(OpenFile&& other) noexcept : handle_(std::exchange(other.handle_, kClosed)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  explicit operator bool() const { return handle_ != kClosed; }

  std::optional<FileStatus> status() const;
  bool sync() const;
  // The lock binds only those who lock too, and lasts until the file is closed.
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
