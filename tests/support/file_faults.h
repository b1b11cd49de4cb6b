// Makes the C library's file calls fail or hang on demand, whether Reprise, SQLite or the standard
// library makes them. Only files in a TempFolder are affected, whose name begins with
// "reprise-test-". A unit test sets the fields of file_faults(), from any thread.
//
// tests/e2e/faulty_disk.py preloads this code into the server instead, and steers it through the
// symbolic link that $FILE_FAULTS names. The link's target is four numbers with spaces between
// them: `capacity`, `write_errno`, `delay` and `index_hangs`.
#pragma once

#include <atomic>

namespace reprise::testing {

inline constexpr const char* kTestFolder = "/reprise-test-";

struct FileFaults {
  std::atomic<int> countdown = -1;         // calls until one fails with EIO; negative for never
  std::atomic<bool> stays_broken = false;  // all calls after that one fail too
  std::atomic<int> write_errno = 0;        // unless 0, every change fails with it
  std::atomic<bool> reads_hang = false;    // reading an entry waits until this is cleared
  std::atomic<bool> writes_hang = false;   // writing an entry waits until this is cleared
  std::atomic<bool> index_hangs = false;   // any use of the index waits until this is cleared
  std::atomic<int> delay = 0;              // of each call, in microseconds
  std::atomic<long> capacity = -1;  // unless negative, the folder is a disk of this many bytes
  std::atomic<long> written = 0;    // the bytes written so far

  void reset() {
    capacity = countdown = -1;
    stays_broken = reads_hang = writes_hang = index_hangs = false;
    written = write_errno = delay = 0;
  }
};

FileFaults& file_faults();

// The bytes that the TempFolder which holds `path` takes, with each file rounded up to 4 KiB.
long used_space(const char* path);
// Whether the capacity allows writing `bytes` to the file at `offset`, or at its end if that is -1.
bool has_space(const char* path, long offset, long bytes);

}  // namespace reprise::testing
