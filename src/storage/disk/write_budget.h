#pragma once

#include <atomic>
#include <cstddef>

#include "storage/disk/locked_index.h"

namespace reprise::storage {

// Limits the bytes that are written to a cache folder in any 24 hours, so that the cache does not
// wear out an SSD. The count is kept in the index, so it outlasts a restart, and all servers that
// share the folder add to the same count.
//
// Folder owns it. Any thread may read the two shares. The other calls need the folder's lock, and
// throw if the index fails.
class WriteBudget {
 public:
  // `index` must outlive this object.
  WriteBudget(LockedIndex& index, std::size_t daily_bytes)
      : index_(index), daily_bytes_(daily_bytes) {}

  // The fraction of the budget that was unspent at the last refresh, from 0 to 1.
  double unspent_share() const { return unspent_share_; }
  // Like unspent_share(), but 0 while the budget has no room for the entry that it refused last.
  double usable_share() const { return is_refusing_ ? 0 : unspent_share(); }

  // Reads the count from the index, and updates the two shares.
  void refresh();
  // Refreshes, and returns whether `bytes` may be written.
  bool admit(std::size_t bytes);
  // Like admit(), for an entry. A refusal is remembered for usable_share().
  bool admit_entry(std::size_t bytes);
  // Adds a write to the count. Call it after the write, so that a write that fails costs nothing.
  void charge(std::size_t bytes);

 private:
  bool fits(std::size_t bytes) const;

  LockedIndex& index_;
  std::size_t daily_bytes_;
  std::size_t written_ = 0;        // in the last 24 hours, as of the last refresh
  std::size_t refused_bytes_ = 0;  // the size of the latest entry if it was refused, or else 0
  std::atomic<double> unspent_share_ = 1;
  std::atomic<bool> is_refusing_ = false;
};

}  // namespace reprise::storage
