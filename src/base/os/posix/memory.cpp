// The parts of memory.h that are specific to Linux and macOS. macOS has none of the files that are
// read here, so only its installed memory and the resource limits count.
#include "base/os/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <new>
#include <optional>
#include <string>

namespace reprise {
namespace {

constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

// The number that follows the word `name` in a file. Without a name, the number at the file's
// start.
std::optional<std::size_t> read_number(const std::filesystem::path& path,
                                       std::string_view name = "") {
  std::ifstream file(path);
  for (std::string word; word != name && file >> word;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// The memory that one control group has left. The group's usage includes the page cache, which is
// subtracted because the kernel frees it on demand.
std::size_t left_in_group(const std::filesystem::path& group, bool is_v2) {
  const auto limit = read_number(group / (is_v2 ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return kNoLimit;
  std::size_t used =
      read_number(group / (is_v2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
  for (const std::string name : {"active_file", "inactive_file"}) {
    used -= std::min(
        used, read_number(group / "memory.stat", is_v2 ? name : "total_" + name).value_or(0));
  }
  return *limit - std::min(*limit, used);
}

// The least that is left in the process's control group and in any of its ancestors. A line of
// /proc/self/cgroup looks like "0::/a/b" in version 2, and like "5:memory:/a/b" in version 1.
std::size_t left_in_groups() {
  std::size_t left = kNoLimit;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_v2 = line.starts_with("0::/");
    if (!is_v2 && line.find(":memory:/") == std::string::npos) continue;
    std::filesystem::path group = is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    left = std::min(left, left_in_group(group, is_v2));
    for (const auto& name : std::filesystem::path(line.substr(line.find('/') + 1))) {
      left = std::min(left, left_in_group(group /= name, is_v2));
    }
  }
  return left;
}

// What is left under one resource limit. `use` is the field of /proc/self/status that gives the
// current usage, in KiB.
std::size_t left_under_limit(decltype(RLIMIT_AS) resource, std::string_view use) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kNoLimit;
  const std::size_t used = read_number("/proc/self/status", use).value_or(0) * 1024;
  return limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, used);
}

}  // namespace

std::size_t available_memory() {
  const std::optional<std::size_t> kib = read_number("/proc/meminfo", "MemAvailable:");
  const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min({kib ? *kib * 1024 : installed, left_in_groups(),
                   left_under_limit(RLIMIT_AS, "VmSize:"),
                   left_under_limit(RLIMIT_DATA, "VmData:")});
}

std::byte* allocate_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(pages, bytes, MADV_HUGEPAGE);  // only a hint: fewer faults on the first write
#endif
  return static_cast<std::byte*>(pages);
}

void free_pages(std::byte* pages, std::size_t bytes) noexcept {
  munmap(pages, bytes);
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace reprise
