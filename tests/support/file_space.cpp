// The parts of file_faults.h that need the C library's headers: the free space of the simulated
// small disk, and the link through which another process sets the faults.
#include <dlfcn.h>
#include <ftw.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string>

#include "support/file_faults.h"

namespace reprise::testing {
namespace {

constexpr long kBlock = 4096;

long whole_blocks(long bytes) {
  return (bytes + kBlock - 1) / kBlock * kBlock;
}

// Rewrites the result of statvfs() for a test's folder, so that it describes the simulated disk.
template <typename Space>
int with_capacity(int result, const char* path, Space* space) {
  const long capacity = file_faults().capacity;
  if (result != 0 || capacity < 0 || std::strstr(path, kTestFolder) == nullptr) return result;
  space->f_frsize = space->f_bsize = kBlock;
  space->f_blocks = capacity / kBlock;
  space->f_bavail = space->f_bfree = std::max(0L, capacity - used_space(path)) / kBlock;
  return 0;
}

}  // namespace

FileFaults& file_faults() {
  static FileFaults faults;
  static const char* const link = std::getenv("FILE_FAULTS");  // NOLINT(concurrency-mt-unsafe)
  std::array<char, 128> target{};
  if (link == nullptr || readlink(link, target.data(), target.size() - 1) < 0) return faults;
  char* next = target.data();
  const auto number = [&] { return std::strtol(next, &next, 10); };
  faults.capacity = number();
  faults.write_errno = static_cast<int>(number());
  faults.delay = static_cast<int>(number());
  faults.index_hangs = number() != 0;
  return faults;
}

long used_space(const char* path) {
  static thread_local long used = 0;
  const std::string inside = path;
  const auto add = [](const char*, const struct stat* file, int kind, FTW*) {
    if (kind == FTW_F) used += whole_blocks(file->st_size);
    return 0;
  };
  used = 0;
  const std::string folder = inside.substr(0, inside.find('/', inside.find(kTestFolder) + 1));
  nftw(folder.c_str(), add, 8, FTW_PHYS);  // NOLINT(concurrency-mt-unsafe): it keeps the cwd
  return used;
}

bool has_space(const char* path, long offset, long bytes) {
  const long capacity = file_faults().capacity;
  struct stat file{};
  if (capacity < 0 || stat(path, &file) != 0) return true;
  const long end = (offset < 0 ? file.st_size : offset) + bytes;
  const long growth = whole_blocks(end) - whole_blocks(file.st_size);
  return growth <= 0 || used_space(path) + growth <= capacity;
}

}  // namespace reprise::testing

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define WITH_CAPACITY(name)                                                            \
  extern "C" int name(const char* path, struct name* space) noexcept {                 \
    static const auto real =                                                           \
        reinterpret_cast<int (*)(const char*, struct name*)>(dlsym(RTLD_NEXT, #name)); \
    return reprise::testing::with_capacity(real(path, space), path, space);            \
  }
WITH_CAPACITY(statvfs)
#ifdef __GLIBC__
WITH_CAPACITY(statvfs64)
#endif
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
