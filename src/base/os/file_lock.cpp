#include "base/os/file_lock.h"

#include <chrono>
#include <thread>

#include "base/os/failure.h"

namespace reprise {

std::optional<FileLock> FileLock::try_lock(const std::filesystem::path& path, OpenFile::Lock kind) {
  OpenFile file(path, OpenFile::Access::kWrite);
  if (!file || file.try_lock(kind) != OpenFile::Locking::kTaken) return std::nullopt;
  return FileLock(std::move(file));
}

std::optional<FileLock> FileLock::try_shared(const std::filesystem::path& path) {
  return try_lock(path, OpenFile::Lock::kShared);
}

std::optional<FileLock> FileLock::try_exclusive(const std::filesystem::path& path) {
  return try_lock(path, OpenFile::Lock::kExclusive);
}

FileLock::FileLock(const std::filesystem::path& path, unsigned mode)
    : FileLock(path, [] { return true; }, mode) {}

FileLock::FileLock(const std::filesystem::path& path, const std::function<bool()>& keeps_waiting,
                   unsigned mode)
    : file_(path, OpenFile::Access::kCreate, mode) {
  if (!file_) throw system_failure("cannot open " + path.string());
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const OpenFile::Locking result = file_.try_lock(OpenFile::Lock::kExclusive);
    if (result == OpenFile::Locking::kTaken) return;
    if (result == OpenFile::Locking::kFailed || !keeps_waiting()) {
      throw system_failure("cannot lock " + path.string());
    }
  }
}

}  // namespace reprise
