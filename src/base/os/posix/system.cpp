// system.h for Linux and macOS.
#include "base/os/system.h"

#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/os/cores.h"
#include "base/os/failure.h"

namespace reprise {
namespace {

// A signal handler may do very little. This one writes to a pipe, which wait_for_stop_signal()
// polls.
std::array<int, 2> stop_pipe{-1, -1};
std::atomic<bool> catches_stop_signals = false;

void on_stop_signal(int /*signal*/) {
  const int saved = errno;
  [[maybe_unused]] const ssize_t written = write(stop_pipe[1], "", 1);
  errno = saved;
}

const char* truncation_message = nullptr;

// SIGBUS is what touching a mapped page raises when the page's file has been cut short.
void on_bus_error(int /*signal*/) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, truncation_message, std::strlen(truncation_message));
  _exit(1);
}

// The performance cores that this process may be scheduled on.
int cores_in_affinity() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    }
    return performance_cores("/sys/devices", cpus);
  }
#elif defined(__APPLE__)
  int cores = 0;
  std::size_t size = sizeof cores;
  if (sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, nullptr, 0) == 0) return cores;
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// The whole cores that the container's CPU quota pays for. Without a quota, the file starts with
// "max".
int cores_in_quota() {
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  int quota = 0;
  int period = 0;
  return limit >> quota >> period ? quota / period : std::numeric_limits<int>::max();
}

}  // namespace

std::error_code last_system_error() {
  return {errno, std::generic_category()};
}

void set_up_process() {
#ifdef __GLIBC__
  // Each arena keeps up to 64 MiB free at its top, which trim_heap() does not release. By default
  // there are eight arenas for each core, and the threads of the connections would use them all.
  constexpr int kMostArenas = 4;
  mallopt(M_ARENA_MAX, kMostArenas);
#endif
}

std::string system_name() {
  utsname names{};
  uname(&names);
  return std::string(names.sysname) + ' ' + names.release + " on " + names.machine;
}

int usable_cores() {
  return std::max(1, std::min(cores_in_affinity(), cores_in_quota()));
}

void set_variable_if_unset(const char* name, const char* value) {
  setenv(name, value, /*replace=*/0);
}

double thread_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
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
  // SA_RESETHAND restores the default action, so the same signal again ends the process.
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  // A closing terminal sends SIGHUP twice, from the shell and from the system, so its handler stays
  // in place. Under nohup SIGHUP is ignored, and stays so.
  struct sigaction before{};
  sigaction(SIGHUP, nullptr, &before);
  action.sa_flags = SA_RESTART;
  if (before.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  catches_stop_signals = true;
}

bool wait_for_stop_signal(std::chrono::milliseconds timeout) {
  pollfd signals{.fd = stop_pipe[0], .events = POLLIN};
  return poll(&signals, 1, static_cast<int>(timeout.count())) > 0;
}

void request_stop() {
  if (!catches_stop_signals) std::_Exit(EXIT_SUCCESS);
  on_stop_signal(SIGTERM);
}

void* find_export(const void* address, const char* name) {
  Dl_info found{};
  if (dladdr(address, &found) == 0) return nullptr;
  const std::unique_ptr<void, int (*)(void*)> library(
      dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
  return library ? dlsym(library.get(), name) : nullptr;
}

void exit_on_truncated_file(const char* message) {
  truncation_message = message;
  std::signal(SIGBUS, on_bus_error);
}

}  // namespace reprise
