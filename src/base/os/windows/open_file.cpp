// open_file.h for Windows.
#include "base/os/open_file.h"

#include "base/os/windows/handle.h"

namespace reprise {
namespace {

HANDLE native(std::intptr_t handle) {
  return reinterpret_cast<HANDLE>(handle);  // NOLINT(performance-no-int-to-ptr): it is no address
}

std::uint64_t joined(DWORD high, DWORD low) {
  return (std::uint64_t{high} << 32U) | low;
}

// Windows counts time in ticks of 100 ns.
FileStatus::Time to_time(LARGE_INTEGER ticks) {
  constexpr std::int64_t kEachSecond = 10'000'000;
  return {ticks.QuadPart / kEachSecond, ticks.QuadPart % kEachSecond * 100};
}

std::optional<FileStatus> status_of(HANDLE handle) {
  BY_HANDLE_FILE_INFORMATION file{};
  FILE_BASIC_INFO times{};
  if (!GetFileInformationByHandle(handle, &file) ||
      !GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof times)) {
    return std::nullopt;
  }
  return FileStatus{.number = joined(file.nFileIndexHigh, file.nFileIndexLow),
                    .size = joined(file.nFileSizeHigh, file.nFileSizeLow),
                    .modified = to_time(times.LastWriteTime),
                    .changed = to_time(times.ChangeTime)};
}

// A lock on Windows stops others from reading the locked bytes. To make it advisory, it is put on
// one byte far beyond the end of any file.
OVERLAPPED locked_byte() {
  OVERLAPPED place{};
  place.OffsetHigh = 1U << 30U;
  return place;
}

}  // namespace

std::optional<FileStatus> file_status(const std::filesystem::path& path) {
  const UniqueHandle file = open_shared(path, FILE_READ_ATTRIBUTES);
  return file ? status_of(file.get()) : std::nullopt;
}

OpenFile::OpenFile(const std::filesystem::path& path, Access access, unsigned /*mode*/) {
  UniqueHandle file =
      open_shared(path, access == Access::kRead ? GENERIC_READ : GENERIC_READ | GENERIC_WRITE,
                  access == Access::kCreate ? OPEN_ALWAYS : OPEN_EXISTING);
  handle_ = file ? reinterpret_cast<Handle>(file.release()) : kClosed;
}

// The file is unlocked first, because Windows may take a while to free the lock of a closed handle.
OpenFile::~OpenFile() {
  if (!*this) return;
  OVERLAPPED place = locked_byte();
  UnlockFileEx(native(handle_), 0, 1, 0, &place);
  CloseHandle(native(handle_));
}

std::optional<FileStatus> OpenFile::status() const {
  return status_of(native(handle_));
}

bool OpenFile::sync() const {
  return FlushFileBuffers(native(handle_));
}

OpenFile::Locking OpenFile::try_lock(Lock kind) const {
  const DWORD flags = kind == Lock::kShared ? 0 : LOCKFILE_EXCLUSIVE_LOCK;
  OVERLAPPED place = locked_byte();
  if (LockFileEx(native(handle_), flags | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place)) {
    return Locking::kTaken;
  }
  return GetLastError() == ERROR_LOCK_VIOLATION ? Locking::kBusy : Locking::kFailed;
}

}  // namespace reprise
