// Keeps a server that another process has started alive for as long as some process needs it.
// `reprise launch`, `reprise bench` and the router use this.
//
// Each user of the server holds a lease, which is a shared lock on one file. The system releases
// the lock however that process ends. The server stops as soon as it can lock the file exclusively.
#pragma once

#include <filesystem>
#include <optional>

#include "base/os/file_lock.h"

namespace reprise::cli {

// The environment variable that tells the server the file's path.
inline constexpr const char* kLeaseVariable = "REPRISE_LEASE";

// Takes a lease, which lasts as long as the returned lock. If the server is stopping, this blocks
// until it has ended. Returns nothing if the file does not exist.
std::optional<FileLock> take_lease(const std::filesystem::path& file);

// Whether some process holds a lease.
bool has_leases(const std::filesystem::path& file);

// The server's side. It starts a thread that requests a stop once no lease is left, or the file has
// been deleted. It does nothing unless kLeaseVariable is set.
void stop_when_leases_end();

}  // namespace reprise::cli
