#pragma once

#include "base/stopwatch.h"

namespace reprise {

// Calls trim_heap() at intervals, for a process that runs for a long time.
//
// glibc's malloc does not give back the free pages that lie between allocations. So each of its
// arenas would keep the size of the largest request that it ever served, and the process would grow
// in steps although it leaks nothing. One thread at a time may use a trimmer.
class HeapTrimmer {
 public:
  // Call this often. It does nothing until ten seconds have passed since the last trim.
  void trim_if_due();

 private:
  Stopwatch since_trim_;
};

}  // namespace reprise
