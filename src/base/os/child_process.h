// Finds other programs, starts them and waits for them.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace reprise {

// The first executable file of this name in the folders of PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);

// The path of this process's executable. Throws an Error if the system does not say.
std::filesystem::path own_program();

struct ProcessOptions {
  std::filesystem::path program;
  // Without the program's name. The child receives them unchanged, even if it is a batch file.
  std::vector<std::string> arguments;
  // The child gets this process's environment with these changes. An empty value removes the
  // variable.
  std::map<std::string, std::string> environment;
  // If this is set, the child appends its output to this private file, has no input, and gets no
  // signals from the terminal. Otherwise the child shares this process's streams.
  std::filesystem::path log;
  // On Linux, the child gets SIGTERM when the thread that started it ends.
  bool ends_with_parent = true;
};

// A running program. The destructor sends it SIGTERM, or on Windows terminates it, and waits for it
// to end. Only one thread at a time may call this object.
class ChildProcess {
 public:
  // Throws an Error if the program cannot be started.
  explicit ChildProcess(const ProcessOptions& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Returns the child's exit status, or 128 plus the signal that ended it. Returns nothing if the
  // child still runs after `timeout`.
  std::optional<int> wait(std::chrono::milliseconds timeout);

  // Waits without a timeout for a child that uses the terminal, and returns its status as wait()
  // does. Meanwhile Ctrl-C affects only the child, SIGTERM and SIGHUP are passed on to it, and this
  // process is suspended whenever the child is.
  int wait_in_foreground();

  // Ends the child at once, even if it is suspended. Does not wait for it.
  void kill();

  // Lets the child run on after this object is destroyed.
  void detach() { is_detached_ = true; }

 private:
#ifdef _WIN32
  void* handle_ = nullptr;
#else
  // Calls waitpid() with `flags`, and sets status_ if the child has ended. Returns whether the
  // child was suspended.
  bool reap(int flags);

  int id_ = -1;
#endif
  std::optional<int> status_;  // set once the child has ended
  bool is_detached_ = false;
};

}  // namespace reprise
