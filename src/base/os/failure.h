#pragma once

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

}  // namespace reprise
