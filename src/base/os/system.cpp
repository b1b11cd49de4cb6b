#include "base/os/system.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <fstream>
#include <limits>
#include <memory>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <thread>

#include "base/bytes.h"
#include "base/error.h"

namespace reprise {
namespace {

// A signal handler may do little but write to a pipe.
std::array<int, 2> stop_pipe{-1, -1};
std::atomic<bool> catches_stop_signals = false;

void on_stop_signal(int /*signal*/) {
  const int saved = errno;
  [[maybe_unused]] const ssize_t written = write(stop_pipe[1], "", 1);
  errno = saved;
}

Error system_failure(const std::string& action) {
  return Error::failed(action + ": " + std::generic_category().message(errno));
}

// Two threads on one core share its vector units, so they count once.
int cores_in_affinity() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      std::string siblings = std::to_string(cpu);
      std::ifstream("/sys/devices/system/cpu/cpu" + siblings + "/topology/thread_siblings_list") >>
          siblings;
      cores.insert(siblings);
    }
    return static_cast<int>(cores.size());
  }
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

int cores_in_quota() {
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  int quota = 0;
  int period = 0;
  return limit >> quota >> period ? quota / period : std::numeric_limits<int>::max();
}

constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

std::atomic<std::size_t> claimed_bytes = 0;

// The number after the word `name` in a file, or at its start.
std::optional<std::size_t> figure(const std::filesystem::path& path, std::string_view name = "") {
  std::ifstream file(path);
  for (std::string word; word != name && file >> word;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// Cached files count as used, but give way.
std::size_t left_in_group(const std::filesystem::path& group, bool is_v2) {
  const auto limit = figure(group / (is_v2 ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return kNoLimit;
  std::size_t used =
      figure(group / (is_v2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
  for (const std::string name : {"active_file", "inactive_file"}) {
    used -=
        std::min(used, figure(group / "memory.stat", is_v2 ? name : "total_" + name).value_or(0));
  }
  return *limit - std::min(*limit, used);
}

// Lines read as "0::/a/b" in version 2, and "5:memory:/a/b" in version 1. Any ancestor may limit.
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

std::size_t left_under_limit(decltype(RLIMIT_AS) resource, std::string_view use) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kNoLimit;
  const std::size_t used = figure("/proc/self/status", use).value_or(0) * 1024;
  return limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, used);
}

}  // namespace

std::size_t available_memory() {
  const std::optional<std::size_t> kib = figure("/proc/meminfo", "MemAvailable:");
  return std::min({kib ? *kib * 1024 : kNoLimit, left_in_groups(),
                   left_under_limit(RLIMIT_AS, "VmSize:"),
                   left_under_limit(RLIMIT_DATA, "VmData:")});
}

void MemoryClaim::grow(std::size_t bytes) {
  constexpr std::size_t kUnchecked = 4 * kMiB;  // a look takes a tenth of a millisecond
  bytes_ += bytes;
  const std::size_t all = claimed_bytes += bytes;
  if (bytes == 0 || bytes_ <= kUnchecked || all <= available_memory()) return;
  const std::size_t wanted = bytes_;
  bytes_ -= bytes;
  claimed_bytes -= bytes;
  throw Error(Error::Kind::kUnavailable,
              std::format("the server is out of memory: this may take {} MiB", wanted / kMiB));
}

void MemoryClaim::release() {
  claimed_bytes -= bytes_;
  bytes_ = 0;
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

int usable_cores() {
  return std::max(1, std::min(cores_in_affinity(), cores_in_quota()));
}

double thread_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
}

StampedFile stamped(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) throw system_failure("cannot read " + path.string());
#ifdef __APPLE__
  const timespec changed = status.st_ctimespec;
#else
  const timespec changed = status.st_ctim;
#endif
  return {path, std::format("{} {} {}.{} {}", status.st_ino, status.st_size, changed.tv_sec,
                            changed.tv_nsec, std::filesystem::absolute(path).string())};
}

void for_each_chunk(const std::filesystem::path& path, std::size_t size,
                    const std::function<void(std::string_view)>& use) {
  std::ifstream in(path, std::ios::binary);
  std::string chunk(size, '\0');
  while (in.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    use(std::string_view(chunk).substr(0, in.gcount()));
  }
  if (!in.eof() || in.bad()) throw Error::failed("cannot read " + path.string());
}

void sync_file(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "r+"), std::fclose);
  if (!file || fsync(fileno(file.get())) != 0) throw system_failure("cannot sync " + path.string());
}

bool stderr_is_terminal() {
  return isatty(STDERR_FILENO) != 0;
}

void ignore_broken_pipes() {
  std::signal(SIGPIPE, SIG_IGN);
}

void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  constexpr rlim_t kPlenty = 10'240;  // macOS refuses more
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kPlenty));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void catch_stop_signals() {
  if (pipe(stop_pipe.data()) != 0) throw system_failure("cannot catch signals");
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  catches_stop_signals = true;
}

bool wait_for_stop_signal(std::chrono::milliseconds patience) {
  pollfd signals{.fd = stop_pipe[0], .events = POLLIN};
  return poll(&signals, 1, static_cast<int>(patience.count())) > 0;
}

void request_stop() {
  if (!catches_stop_signals) std::_Exit(EXIT_SUCCESS);
  on_stop_signal(SIGTERM);
}

int free_port() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const bool is_bound = bind(probe, any, size) == 0 && getsockname(probe, any, &size) == 0;
  close(probe);
  if (!is_bound) throw Error::failed("cannot find a free port");
  return ntohs(address.sin_port);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path()).string();
  name += "/reprise-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw system_failure("cannot create " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::optional<FileLock> FileLock::try_lock(const std::filesystem::path& path, int kind) {
  FileLock lock(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (lock.descriptor_ < 0 || flock(lock.descriptor_, kind | LOCK_NB) != 0) return std::nullopt;
  return lock;
}

std::optional<FileLock> FileLock::try_shared(const std::filesystem::path& path) {
  return try_lock(path, LOCK_SH);
}

std::optional<FileLock> FileLock::try_exclusive(const std::filesystem::path& path) {
  return try_lock(path, LOCK_EX);
}

FileLock::FileLock(const std::filesystem::path& path, unsigned mode)
    : FileLock(path, [] { return true; }, mode) {}

FileLock::FileLock(const std::filesystem::path& path, const std::function<bool()>& keeps_waiting,
                   unsigned mode)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) throw system_failure("cannot open " + path.string());
  while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK && keeps_waiting()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    const int reason = errno;
    close(descriptor_);
    errno = reason;
    throw system_failure("cannot lock " + path.string());
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace reprise
