#include "base/os/memory_claim.h"

#include <atomic>
#include <format>

#include "base/bytes.h"
#include "base/error.h"
#include "base/os/memory.h"

namespace reprise {
namespace {

std::atomic<std::size_t> claimed_bytes = 0;  // the sum of all open claims

}  // namespace

void MemoryClaim::grow(std::size_t bytes) {
  constexpr std::size_t kUnchecked = 4 * kMiB;  // available_memory() takes 0.1 ms
  bytes_ += bytes;
  const std::size_t all = claimed_bytes += bytes;
  if (bytes == 0 || bytes_ <= kUnchecked || all <= available_memory()) return;
  const std::size_t wanted = bytes_;
  bytes_ -= bytes;
  claimed_bytes -= bytes;
  throw Error(Error::Kind::kUnavailable,
              std::format("the server is out of memory: this may take {} MiB", wanted / kMiB));
}

void MemoryClaim::release() {
  claimed_bytes -= bytes_;
  bytes_ = 0;
}

}  // namespace reprise
