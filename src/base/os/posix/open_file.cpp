// open_file.h for Linux and macOS.
#include "base/os/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace reprise {
namespace {

FileStatus to_status(const struct stat& file) {
  return {.number = file.st_ino,
          .size = static_cast<std::uint64_t>(file.st_size),
          .modified = {file.st_mtim.tv_sec, file.st_mtim.tv_nsec},
          .changed = {file.st_ctim.tv_sec, file.st_ctim.tv_nsec},
          .links_and_rights =
              std::array<std::uint64_t, 4>{file.st_nlink, file.st_mode, file.st_uid, file.st_gid}};
}

int open_flags(OpenFile::Access access) {
  if (access == OpenFile::Access::kRead) return O_RDONLY;
  return access == OpenFile::Access::kWrite ? O_RDWR : O_RDWR | O_CREAT;
}

}  // namespace

std::optional<FileStatus> file_status(const std::filesystem::path& path) {
  struct stat file{};
  return stat(path.c_str(), &file) == 0 ? std::optional(to_status(file)) : std::nullopt;
}

OpenFile::OpenFile(const std::filesystem::path& path, Access access, unsigned mode)
    : handle_(open(path.c_str(), open_flags(access) | O_CLOEXEC, mode)) {}

OpenFile::~OpenFile() {
  if (*this) close(handle_);
}

std::optional<FileStatus> OpenFile::status() const {
  struct stat file{};
  return fstat(handle_, &file) == 0 ? std::optional(to_status(file)) : std::nullopt;
}

bool OpenFile::sync() const {
  return fsync(handle_) == 0;
}

OpenFile::Locking OpenFile::try_lock(Lock kind) const {
  const int operation = kind == Lock::kShared ? LOCK_SH : LOCK_EX;
  if (flock(handle_, operation | LOCK_NB) == 0) return Locking::kTaken;
  return errno == EWOULDBLOCK ? Locking::kBusy : Locking::kFailed;
}

}  // namespace reprise
