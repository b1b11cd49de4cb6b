// Other programs: finding, starting and waiting for them.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace reprise {

// The first runnable file of this name in PATH's folders.
std::optional<std::filesystem::path> find_program(const std::string& name);

// The file that this process runs. Throws an Error if the system does not say.
std::filesystem::path own_program();

struct ProcessOptions {
  std::filesystem::path program;
  std::vector<std::string> arguments;  // they arrive as they are, in a batch file too
  // Changes to this process's environment. An empty value removes the variable.
  std::map<std::string, std::string> environment;
  // If set, the child appends its output to this private file, has no input, and hears nothing from
  // the terminal. Otherwise it shares this process's streams.
  std::filesystem::path log;
  // On Linux, the child is asked to stop if the thread that started it dies.
  bool ends_with_parent = true;
};

// A running program. Destruction asks it to stop, or on Windows ends it, and waits. For one thread.
class ChildProcess {
 public:
  // Throws an Error if the program cannot be started.
  explicit ChildProcess(const ProcessOptions& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Its exit status, or 128 and the signal that ended it. Empty if it still runs after `patience`.
  std::optional<int> wait(std::chrono::milliseconds timeout);

  // The same, for a child that has the terminal. Meanwhile Ctrl-C is the child's alone, a request
  // to stop is passed on to it, and this process is suspended while the child is.
  int wait_in_foreground();

  // Ends it at once, even if it is suspended. It does not wait.
  void kill();

  // Lets it run on after this object's end.
  void detach() { is_detached_ = true; }

 private:
#ifdef _WIN32
  void* handle_ = nullptr;
#else
  // Returns whether the child was suspended.
  bool reap(int flags);

  int id_ = -1;
#endif
  std::optional<int> status_;
  bool is_detached_ = false;
};

}  // namespace reprise
