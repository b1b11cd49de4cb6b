#include "cli/lease.h"

#include <chrono>
#include <fstream>
#include <thread>

#include "base/os/system.h"
#include "cli/values.h"

namespace reprise::cli {
namespace {

constexpr std::chrono::milliseconds kLeaseInterval{25};

}  // namespace

std::optional<FileLock> take_lease(const std::filesystem::path& file) {
  for (; std::fstream(file).is_open(); std::this_thread::sleep_for(kLeaseInterval)) {
    if (auto lease = FileLock::try_shared(file)) return lease;
  }
  return std::nullopt;
}

bool has_leases(const std::filesystem::path& file) {
  // The exclusive lock also fails while a stopping server holds it, but then so does the shared
  // one.
  return !FileLock::try_exclusive(file) && FileLock::try_shared(file);
}

void stop_when_leases_end() {
  const std::filesystem::path file = env_variable(kLeaseVariable);
  if (file.empty()) return;
  std::thread([file] {
    for (;; std::this_thread::sleep_for(kLeaseInterval)) {
      const std::optional<FileLock> last = FileLock::try_exclusive(file);
      if (!last && std::fstream(file).is_open()) continue;
      request_stop();
      // Keep the lock until the process ends, so that nobody takes a lease on a server that is
      // stopping.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }).detach();
}

}  // namespace reprise::cli
