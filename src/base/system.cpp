#include "base/system.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <format>
#include <fstream>
#include <limits>
#include <memory>
#include <new>
#include <set>
#include <string>
#include <system_error>
#include <thread>

#include "base/error.h"

namespace reprise {
namespace {

// A signal handler may do little but write to a pipe.
std::array<int, 2> stop_pipe{-1, -1};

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

}  // namespace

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
}

bool wait_for_stop_signal(std::chrono::milliseconds patience) {
  pollfd signals{.fd = stop_pipe[0], .events = POLLIN};
  return poll(&signals, 1, static_cast<int>(patience.count())) > 0;
}

FileLock::FileLock(const std::filesystem::path& path, unsigned mode)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) throw system_failure("cannot open " + path.string());
  if (flock(descriptor_, LOCK_EX) != 0) {
    const int reason = errno;
    close(descriptor_);
    errno = reason;
    throw system_failure("cannot lock " + path.string());
  }
}

FileLock::~FileLock() {
  close(descriptor_);
}

}  // namespace reprise
