#include "base/system.h"

#include <sys/mman.h>

#include <new>

namespace reprise {

std::byte* allocate_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(pages, bytes, MADV_HUGEPAGE);  // only a hint: fewer faults on the first write
#endif
  return static_cast<std::byte*>(pages);
}

void free_pages(std::byte* pages, std::size_t bytes) noexcept {
  munmap(pages, bytes);
}

}  // namespace reprise
