// Facts about the machine, and settings and signals of the whole process. Like most headers in this
// folder, this one is implemented twice, in posix/ and in windows/.
#pragma once

#include <chrono>
#include <string>

namespace reprise {

#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// The environment variable that names the user's home folder.
inline constexpr const char* kHomeVariable = kIsWindows ? "USERPROFILE" : "HOME";

// Call this first in main(). On Windows it makes the console show UTF-8, and stops libraries from
// being loaded from the current folder. With glibc it limits the number of malloc's arenas.
void set_up_process();

// Describes the system, as in "Linux 6.8.0 on x86_64".
std::string system_name();

// The number of physical performance cores that this process may use, given its affinity and its
// container's quota. It is at least 1.
int usable_cores();

// Sets an environment variable, for a library in this process to read, unless the user has set it.
void set_variable_if_unset(const char* name, const char* value);

// The processor time that the calling thread has used.
double thread_seconds();

bool stderr_is_terminal();

// Makes a write to a closed socket or pipe return an error. By default it would end the process.
void ignore_broken_pipes();

// Raises the process's limit on open files and sockets to about ten thousand, if the system allows.
void allow_many_files();

// After this call, the first SIGTERM or SIGINT does not end the process, but makes
// wait_for_stop_signal() return true. The same signal a second time ends the process. SIGHUP acts
// as a first signal however often it comes, unless it was being ignored. On Windows the signals are
// Ctrl-C, Ctrl-Break and the closing of the console.
void catch_stop_signals();
// Waits up to `timeout`, and returns whether a stop signal has come.
bool wait_for_stop_signal(std::chrono::milliseconds timeout);
// Acts as a first stop signal does, however often it is called. So before catch_stop_signals(), it
// ends the process. Any thread may call it.
void request_stop();

// A TCP port that nothing listens on at the moment. Throws an Error if there is none.
int free_port();

// Looks up the function `name` in the loaded library whose code or static data contains `address`.
// Returns null if that library has no such function.
void* find_export(const void* address, const char* name);

// A process crashes if it touches a mapped file that has been cut short or can no longer be read.
// After this call, it prints `message` and exits with status 1 instead. `message` must stay valid
// for the life of the process.
void exit_on_truncated_file(const char* message);

}  // namespace reprise
