#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "storage/disk/index.h"

namespace reprise::storage {

// A cache folder's Index behind a mutex, so that the writer and the readers can share one SQLite
// connection. Folder owns it. Any thread may call it, but only the thread that changes the folder
// opens and closes it.
class LockedIndex {
 public:
  // Calls `work` with the Index while holding the mutex, and returns its result. Throws an Error if
  // the index is not open. Do not read or write an entry's file in `work`: look-ups would wait.
  template <typename Work>
  auto use(Work work) {
    const std::scoped_lock lock(mutex_);
    if (!index_) throw Error::failed("the cache folder is not open");
    return work(*index_);
  }

  // Closes the index if it is open, and opens `file`. If that throws, the index stays closed.
  void open(const std::filesystem::path& file) {
    const std::scoped_lock lock(mutex_);
    index_.emplace(file);
  }
  void close() {
    const std::scoped_lock lock(mutex_);
    index_.reset();
  }

  // Whether open() is needed. Even an open index may need it: another server may have rebuilt the
  // file, a person may have deleted it, or a disk that was read-only may be writable again.
  bool needs_opening(bool must_write) const {
    const std::scoped_lock lock(mutex_);
    return !index_ || index_->has_moved() || (must_write && index_->is_read_only());
  }

 private:
  mutable std::mutex mutex_;
  std::optional<Index> index_;
};

}  // namespace reprise::storage
