// Takes memory straight from the system, and tells how much is left. Any thread may call these
// functions.
#pragma once

#include <cstddef>

#include "base/stopwatch.h"

namespace reprise {

// Allocates whole pages, which go back to the system when they are freed. So a cache of large
// buffers cannot fragment the heap. Throws std::bad_alloc on failure.
std::byte* allocate_pages(std::size_t bytes);
// `bytes` must be the size that was allocated.
void free_pages(std::byte* pages, std::size_t bytes) noexcept;

// The bytes that this process may still take: the least of what the system, the process's control
// groups and its own resource limits leave.
std::size_t available_memory();

// Gives the heap's free pages back to the system, where the allocator does not do so by itself.
// It takes about a millisecond.
void trim_heap();

// Calls trim_heap() at intervals, for a process that runs for a long time.
//
// glibc's malloc has an arena for every few threads, and gives back only what is free at an arena's
// top. So each arena would keep the size of the largest request that it ever served, and the
// process would grow in steps although it leaks nothing. One thread at a time may use a trimmer.
class HeapTrimmer {
 public:
  // Call this often. It does nothing until ten seconds have passed since the last trim.
  void trim_if_due();

 private:
  Stopwatch since_trim_;
};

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
