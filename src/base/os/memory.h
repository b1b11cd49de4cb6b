// The process's memory: pages from the system, and how much is left.
#pragma once

#include <cstddef>

namespace reprise {

// Uninitialised memory that goes back to the system when freed, so that a cache of large buffers
// cannot fragment the heap. Throws std::bad_alloc.
std::byte* allocate_pages(std::size_t bytes);
void free_pages(std::byte* pages, std::size_t bytes) noexcept;

// The bytes that this process may still take: the least that the system, its control groups and its
// own limits leave.
std::size_t available_memory();

// Memory that is about to be taken. Linux grants more than it has, and Rust aborts when it gets
// none, so a failed allocation comes too late. Open claims count against each other.
class MemoryClaim {
 public:
  MemoryClaim() = default;
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim() { release(); }

  // Throws kUnavailable if that much more is not available. A small claim is not checked.
  void grow(std::size_t bytes);
  void release();

 private:
  std::size_t bytes_ = 0;
};

}  // namespace reprise
