// child_process.h for Linux and macOS.
#include "base/os/child_process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <system_error>
#include <thread>

#include "base/error.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS declares none

namespace reprise {
namespace {

std::atomic<int> foreground_child = 0;  // the process that pass_on_signal() signals

void pass_on_signal(int signal) {
  const int saved = errno;
  kill(foreground_child, signal);
  errno = saved;
}

// This process's environment with the changes applied, as "NAME=value" strings.
std::vector<std::string> changed_environment(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** own = environ; *own != nullptr; ++own) {
    const std::string entry = *own;
    if (!changes.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) entries.emplace_back(name).append("=").append(value);
  }
  return entries;
}

// The null-terminated array that execve() takes. It points into `texts`.
std::vector<char*> c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs in the child between fork and exec, where nothing may allocate. It returns only on failure.
void become_child(const ProcessOptions& options, char** arguments, char** environment,
                  [[maybe_unused]] pid_t parent) {
#ifdef __linux__
  // getppid() catches a parent that died before prctl() took effect.
  if (options.ends_with_parent && (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)) {
    return;
  }
#endif
  if (!options.log.empty()) {
    const int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const int log = open(options.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (input < 0 || log < 0 || setsid() < 0) return;
    dup2(input, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
  }
  execve(options.program.c_str(), arguments, environment);
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets one
  std::istringstream folders(path == nullptr ? "" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::filesystem::path file = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

std::filesystem::path own_program() {
  std::array<char, 4096> name{"/proc/self/exe"};
#ifdef __APPLE__
  std::uint32_t size = name.size();
  _NSGetExecutablePath(name.data(), &size);
#endif
  std::error_code failure;
  std::filesystem::path file = std::filesystem::canonical(name.data(), failure);
  if (failure) throw Error::failed("cannot find this program's file: " + failure.message());
  return file;
}

ChildProcess::ChildProcess(const ProcessOptions& options) {
  std::vector<std::string> words = options.arguments;
  words.insert(words.begin(), options.program.string());
  std::vector<std::string> variables = changed_environment(options.environment);
  std::vector<char*> arguments = c_strings(words);
  std::vector<char*> environment = c_strings(variables);
  const auto failure = [&](int reason) {
    return Error::failed("cannot run " + words.front() + ": " +
                         std::generic_category().message(reason));
  };

  // If the child cannot start the program, it writes errno to this pipe. A successful exec closes
  // the pipe instead, and `reason` then stays 0.
  std::array<int, 2> report{};
  if (pipe(report.data()) != 0) throw failure(errno);
  for (const int end : report) fcntl(end, F_SETFD, FD_CLOEXEC);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) {
    become_child(options, arguments.data(), environment.data(), parent);
    const int reason = errno;
    [[maybe_unused]] const ssize_t written = write(report[1], &reason, sizeof reason);
    _exit(EXIT_FAILURE);
  }
  int reason = id_ < 0 ? errno : 0;
  close(report[1]);
  while (read(report[0], &reason, sizeof reason) < 0 && errno == EINTR) {
  }
  close(report[0]);
  if (reason == 0) return;
  while (id_ > 0 && !status_) reap(0);
  throw failure(reason);
}

ChildProcess::~ChildProcess() {
  if (status_ || is_detached_) return;
  ::kill(id_, SIGTERM);
  while (!status_) reap(0);
}

void ChildProcess::kill() {
  if (!status_) ::kill(id_, SIGKILL);
}

bool ChildProcess::reap(int flags) {
  int status = 0;
  const pid_t changed = waitpid(id_, &status, flags);
  if (changed < 0 && errno != EINTR) status_ = EXIT_FAILURE;  // an ignored SIGCHLD loses it
  if (changed <= 0) return false;
  if (WIFSTOPPED(status)) return true;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return false;
}

std::optional<int> ChildProcess::wait(std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!status_) {
    reap(WNOHANG);
    if (status_ || std::chrono::steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return status_;
}

int ChildProcess::wait_in_foreground() {
  foreground_child = id_;
  // The terminal sends SIGINT and SIGQUIT to the child as well, so this process ignores them.
  std::map<int, void (*)(int)> handlers{
      {SIGINT, SIG_IGN}, {SIGQUIT, SIG_IGN}, {SIGTERM, pass_on_signal}, {SIGHUP, pass_on_signal}};
  const auto exchange_handlers = [&] {
    for (auto& [signal, handler] : handlers) handler = std::signal(signal, handler);
  };
  exchange_handlers();
  while (!status_) {
    if (!reap(WUNTRACED)) continue;
    // A program that reads Ctrl-Z as a key suspends only itself, while the shell waits for this
    // process. So this process suspends itself too, and resumes the child when it is resumed.
    raise(SIGTSTP);
    ::kill(id_, SIGCONT);
  }
  exchange_handlers();
  return *status_;
}

}  // namespace reprise
