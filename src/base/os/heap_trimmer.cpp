#include "base/os/heap_trimmer.h"

#include "base/os/memory.h"

namespace reprise {

void HeapTrimmer::trim_if_due() {
  constexpr double kIntervalSeconds = 10;
  if (since_trim_.seconds() < kIntervalSeconds) return;
  trim_heap();
  since_trim_ = {};
}

}  // namespace reprise
