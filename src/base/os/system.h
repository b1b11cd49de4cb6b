// The process and its machine. This folder's headers are implemented in posix/ and windows/.
#pragma once

#include <chrono>
#include <string>

namespace reprise {

#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

inline constexpr const char* kHomeVariable = kIsWindows ? "USERPROFILE" : "HOME";

// Call it first. On Windows, the console then shows UTF-8, and no library is loaded from the
// current folder.
void set_up_process();

// Such as "Linux 6.8.0 on x86_64".
std::string system_name();

// The physical performance cores that this process may use, given its affinity and its container's
// quota.
int usable_cores();

// Sets an environment variable for this process's libraries, unless the user has.
void set_variable_if_unset(const char* name, const char* value);

// The processor time that this thread has used.
double thread_seconds();

bool stderr_is_terminal();

// Makes a write to a closed socket or pipe fail, where it would end the process.
void ignore_broken_pipes();

// Lets the process open as many files and sockets as it is allowed to ask for.
void allow_many_files();

// From this call on, the first SIGTERM or SIGINT only ends wait_for_stop_signal(). The same signal
// again ends the process. SIGHUP acts as a first one however often it comes, unless it was ignored.
// On Windows they are Ctrl-C, Ctrl-Break and the closing of the console.
void catch_stop_signals();
// False if none has come within `patience`.
bool wait_for_stop_signal(std::chrono::milliseconds timeout);
// Acts as a first stop signal does, however often it is called. For any thread.
void request_stop();

// A TCP port that nothing listens on at the moment. Throws an Error if there is none.
int free_port();

// The function `name` of the loaded library whose code or static data holds `address`, or null.
void* find_export(const void* address, const char* name);

// A mapped file that can no longer be read ends the process. From this call on, that prints
// `message` and exits with status 1. `message` must live for ever.
void exit_on_truncated_file(const char* message);

}  // namespace reprise
