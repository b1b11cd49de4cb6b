// What the standard library lacks. A port to another system changes only system.cpp,
// file_watch.cpp and process.cpp.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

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

// The physical cores that this process may use, given its affinity and its container's quota.
int usable_cores();

// The processor time that this thread has used.
double thread_seconds();

// A file as it was at one moment.
struct StampedFile {
  std::filesystem::path path;
  std::string stamp;  // changes whenever the content may have, even if its times are set back
};

// Throws an Error if there is no such file.
StampedFile stamped(const std::filesystem::path& path);

// Gives `use` the file's content, `size` bytes at a time. Throws an Error if it cannot be read.
void for_each_chunk(const std::filesystem::path& path, std::size_t size,
                    const std::function<void(std::string_view)>& use);

// Returns when the file's content would survive a power cut. Throws an Error if it cannot.
void sync_file(const std::filesystem::path& path);

bool stderr_is_terminal();

// Makes a write to a closed socket or pipe fail, where it would end the process.
void ignore_broken_pipes();

// Lets the process open as many files and sockets as it is allowed to ask for.
void allow_many_files();

// From this call on, the first SIGTERM or SIGINT only ends wait_for_stop_signal(). The same signal
// again ends the process.
void catch_stop_signals();
// False if none has come within `patience`.
bool wait_for_stop_signal(std::chrono::milliseconds patience);
// Acts as a first stop signal does, however often it is called. For any thread.
void request_stop();

// A TCP port that nothing listens on at the moment. Throws an Error if there is none.
int free_port();

// A new folder among the temporary files, for this user alone. It is removed with all that it
// holds.
class TemporaryFolder {
 public:
  TemporaryFolder();  // throws an Error
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// A lock among processes, which ends with its holder. The constructors create the file, wait for an
// exclusive lock while `keeps_waiting`, and throw an Error if they cannot get it.
class FileLock {
 public:
  static constexpr unsigned kPrivate = 0600;

  explicit FileLock(const std::filesystem::path& path, unsigned mode = 0664);
  FileLock(const std::filesystem::path& path, const std::function<bool()>& keeps_waiting,
           unsigned mode = kPrivate);
  FileLock(FileLock&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // These neither create the file nor wait. They are empty if the lock cannot be had.
  static std::optional<FileLock> try_shared(const std::filesystem::path& path);
  static std::optional<FileLock> try_exclusive(const std::filesystem::path& path);

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}
  static std::optional<FileLock> try_lock(const std::filesystem::path& path, int kind);

  int descriptor_;
};

}  // namespace reprise
