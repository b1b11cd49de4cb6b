// The parts of memory.h that are specific to Windows.
#include "base/os/memory.h"

#include <windows.h>

#include <algorithm>
#include <new>

namespace reprise {

std::byte* allocate_pages(std::size_t bytes) {
  void* pages = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (pages == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(pages);
}

void free_pages(std::byte* pages, std::size_t /*bytes*/) noexcept {
  VirtualFree(pages, 0, MEM_RELEASE);
}

// Windows' heap decommits large free blocks by itself.
void trim_heap() {}

std::size_t available_memory() {
  MEMORYSTATUSEX memory{.dwLength = sizeof memory};
  GlobalMemoryStatusEx(&memory);
  return std::min(memory.ullAvailPhys, memory.ullAvailPageFile);
}

}  // namespace reprise
