#pragma once

#include <cstddef>

namespace reprise {

// Announces memory that the caller is about to allocate, so that a request which would exhaust it
// is refused beforehand. Waiting for an allocation to fail would be too late: Linux grants more
// than it has and then kills the process, and Rust code aborts.
//
// A claim allocates nothing. All open claims in the process count against the available memory
// together. One thread at a time may use a claim.
class MemoryClaim {
 public:
  MemoryClaim() = default;
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim() { release(); }

  // Adds `bytes` to the claim. If that much more is not available, it throws a kUnavailable Error
  // and leaves the claim as it was. A claim of up to 4 MiB in all is not checked.
  void grow(std::size_t bytes);
  // Sets the claim back to zero.
  void release();

 private:
  std::size_t bytes_ = 0;
};

}  // namespace reprise
