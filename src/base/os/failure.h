#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "base/error.h"

namespace reprise {

// Why this thread's last system call failed.
std::error_code last_system_error();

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
