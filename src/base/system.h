// What the standard library lacks. A port to another system changes only system.cpp.
#pragma once

#include <cstddef>

namespace reprise {

// Uninitialised memory that goes back to the system when freed, so that a cache of large buffers
// cannot fragment the heap. Throws std::bad_alloc.
std::byte* allocate_pages(std::size_t bytes);
void free_pages(std::byte* pages, std::size_t bytes) noexcept;

}  // namespace reprise
