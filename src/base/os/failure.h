// Turns the failure of a system call into an Error.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "base/error.h"

namespace reprise {

// Why this thread's last system call failed: errno on POSIX, and GetLastError() on Windows.
std::error_code last_system_error();

// An Error whose message is `action` and the reason, as in "cannot open x: Permission denied".
inline Error system_failure(const std::string& action,
                            std::error_code reason = last_system_error()) {
  return Error::failed(action + ": " + reason.message());
}

// An Error whose whole message is the text for errno. Use it after a stream or the C library has
// failed: these set errno on Windows too, where last_system_error() reads another value.
inline Error errno_failure() {
  return Error::failed(std::generic_category().message(errno));
}

}  // namespace reprise
