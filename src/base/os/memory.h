// Takes memory straight from the system, and tells how much is left. Any thread may call these
// functions.
#pragma once

#include <cstddef>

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

}  // namespace reprise
