// Replaces the C library's file functions with ones that can fail. These definitions take
// precedence over the library's, in shared libraries too. The library's own headers are left out,
// because they declare the same names with other signatures.
#include "support/file_faults.h"

#include <dlfcn.h>
#include <sys/types.h>

#include <array>
#include <cerrno>
#include <cstddef>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
ssize_t readlink(const char* path, char* out, size_t size);
int usleep(unsigned microseconds);
int snprintf(char* out, size_t size, const char* format, ...);
char* strstr(const char* text, const char* part);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace {

using reprise::testing::file_faults;

enum Kind : char { kRead, kChange };

// Applies the delays and hangs that are set, and returns whether this call must fail. If so, it has
// set errno.
bool fails(const char* path, Kind kind, size_t bytes = 0, off_t offset = -1) {
  if (strstr(path, reprise::testing::kTestFolder) == nullptr) return false;
  auto& faults = file_faults();
  if (faults.delay > 0) usleep(faults.delay);
  while (strstr(path, "/index") != nullptr && file_faults().index_hangs) usleep(1000);
  while (kind == kRead && faults.reads_hang && strstr(path, ".entry") != nullptr) usleep(1000);
  while (faults.writes_hang && strstr(path, "incoming") != nullptr) usleep(1000);
  if (kind == kChange && faults.write_errno != 0) {
    errno = faults.write_errno;
    return true;
  }
  if (bytes > 0 && !reprise::testing::has_space(path, offset, static_cast<long>(bytes))) {
    errno = ENOSPC;
    return true;
  }
  const bool is_due = faults.countdown-- == 0;
  if (is_due && faults.stays_broken) faults.countdown = 0;
  if (is_due) errno = EIO;
  if (!is_due && kind == kChange) faults.written += static_cast<long>(bytes);
  return is_due;
}

// Like the other overload, for an open file, whose path it finds through /proc.
bool fails(int descriptor, Kind kind, size_t bytes = 0, off_t offset = -1) {
  std::array<char, 32> link{};
  std::array<char, 512> path{};
  snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  const int before = errno;
  const bool is_named = readlink(link.data(), path.data(), path.size() - 1) > 0;
  errno = before;
  return is_named && fails(path.data(), kind, bytes, offset);
}

Kind kind_of(const char* mode) {
  return *mode == 'r' && strstr(mode, "+") == nullptr ? kRead : kChange;
}

// The layout of iovec.
struct Slice {
  void* data;
  size_t size;
};

constexpr int kWrites = 0103;  // O_CREAT, O_RDWR or O_WRONLY

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FALLIBLE(result, name, parameters, arguments, failure, condition)                     \
  extern "C" result name parameters {                                                         \
    static const auto real = reinterpret_cast<result(*) parameters>(dlsym(RTLD_NEXT, #name)); \
    return condition ? failure : real arguments;                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
FALLIBLE(int, open, (const char* path, int flags, int mode), (path, flags, mode), -1, fails(path, (flags & kWrites) != 0 ? kChange : kRead))
FALLIBLE(int, open64, (const char* path, int flags, int mode), (path, flags, mode), -1, fails(path, (flags & kWrites) != 0 ? kChange : kRead))
FALLIBLE(void*, fopen, (const char* path, const char* mode), (path, mode), nullptr, fails(path, kind_of(mode)))
FALLIBLE(void*, fopen64, (const char* path, const char* mode), (path, mode), nullptr, fails(path, kind_of(mode)))
FALLIBLE(ssize_t, read, (int file, void* out, size_t size), (file, out, size), -1, fails(file, kRead))
FALLIBLE(ssize_t, pread64, (int file, void* out, size_t size, off_t at), (file, out, size, at), -1, fails(file, kRead))
FALLIBLE(ssize_t, write, (int file, const void* in, size_t size), (file, in, size), -1, fails(file, kChange, size))
FALLIBLE(ssize_t, writev, (int file, const Slice* in, int count), (file, in, count), -1, fails(file, kChange, in[0].size + in[count - 1].size))
FALLIBLE(ssize_t, pwrite64, (int file, const void* in, size_t size, off_t at), (file, in, size, at), -1, fails(file, kChange, size, at))
FALLIBLE(int, ftruncate64, (int file, off_t size), (file, size), -1, fails(file, kChange))
FALLIBLE(int, fsync, (int file), (file), -1, fails(file, kChange))
FALLIBLE(int, fdatasync, (int file), (file), -1, fails(file, kChange))
FALLIBLE(int, flock, (int file, int how), (file, how), -1, fails(file, kRead))
FALLIBLE(int, mkdir, (const char* path, mode_t mode), (path, mode), -1, fails(path, kChange))
FALLIBLE(int, rename, (const char* from, const char* to), (from, to), -1, fails(from, kChange))
FALLIBLE(int, remove, (const char* path), (path), -1, fails(path, kChange))
FALLIBLE(int, unlink, (const char* path), (path), -1, fails(path, kChange))
// clang-format on
