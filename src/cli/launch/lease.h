// A server that `launch` starts runs while any launch uses it. Each holds a shared lock on one
// file, which the system releases however the launch ends. The server stops when it can lock that
// file.
#pragma once

#include <filesystem>
#include <optional>

#include "base/os/file_lock.h"

namespace reprise::cli {

// Names the file to the server.
inline constexpr const char* kLeaseVariable = "REPRISE_LEASE";

// Empty if there is no such file. Waits for a server that is stopping to end.
std::optional<FileLock> take_lease(const std::filesystem::path& file);

bool has_leases(const std::filesystem::path& file);

// The server's side. It does nothing unless kLeaseVariable is set.
void stop_when_leases_end();

}  // namespace reprise::cli
