// Fails the C library's file calls on demand, whether Reprise, SQLite or the standard library makes
// them. Only calls on files in a TempFolder count, whose name begins with "reprise-test-".
//
// tests/e2e/faulty_disk.py preloads it into the program. The faults then follow the target of the
// symbolic link $FILE_FAULTS: `capacity`, `write_errno`, `delay` and `index_hangs`, with spaces.
#pragma once

#include <atomic>

namespace reprise::testing {

inline constexpr const char* kTestFolder = "/reprise-test-";

struct FileFaults {
  std::atomic<int> countdown = -1;         // the call that finds it at 0 fails; negative never does
  std::atomic<bool> stays_broken = false;  // and so do all after it
  std::atomic<int> write_errno = 0;        // unless 0, every change fails with it
  std::atomic<bool> reads_hang = false;    // reading an entry waits until this is cleared
  std::atomic<bool> writes_hang = false;   // and so does writing one
  std::atomic<bool> index_hangs = false;   // and any use of the index
  std::atomic<int> delay = 0;              // of each call, in microseconds
  std::atomic<long> capacity = -1;  // unless negative, the folder is a disk of this many bytes
  std::atomic<long> written = 0;    // bytes

  void reset() {
    capacity = countdown = -1;
    stays_broken = reads_hang = writes_hang = index_hangs = false;
    written = write_errno = delay = 0;
  }
};

FileFaults& file_faults();

// What the TempFolder that holds `path` takes of its capacity, in whole blocks.
long used_space(const char* path);
// Whether the capacity allows writing `bytes` to the file at `offset`, or at its end if that is -1.
bool has_space(const char* path, long offset, long bytes);

}  // namespace reprise::testing
