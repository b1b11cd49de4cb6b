// Fails the C library's file calls on demand, whether Reprise, SQLite or the standard library makes
// them. Only calls on files in a TempFolder count.
#pragma once

#include <atomic>

namespace reprise::testing {

struct FileFaults {
  std::atomic<int> countdown = -1;         // the call that finds it at 0 fails; negative never does
  std::atomic<bool> stays_broken = false;  // and so do all after it
  std::atomic<int> write_errno = 0;        // unless 0, every change fails with it
  std::atomic<bool> reads_hang = false;    // reading an entry waits until this is cleared
  std::atomic<bool> writes_hang = false;   // and so does writing one
  std::atomic<long> written = 0;           // bytes

  void reset() {
    countdown = -1;
    stays_broken = reads_hang = writes_hang = false;
    written = write_errno = 0;
  }
};

FileFaults& file_faults();

}  // namespace reprise::testing
