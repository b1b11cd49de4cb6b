#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <utility>

#include "storage/disk/locked_index.h"

namespace reprise::storage {

// Room that the budget always leaves for the index's journal, and for the index to grow by one
// change.
inline constexpr std::size_t kIndexSlack = 256 << 10;

// Knows how many bytes a cache folder holds, and how many it may hold. There are two bounds: the
// budget, and the free space on the disk. It deletes nothing: Folder evicts to stay within them.
//
// Folder owns it. Any thread may call bytes() and budget(). Only the thread that changes the folder
// may call the rest, which throw if the disk or the index fails.
class SpaceBudget {
 public:
  // `configured` is the user's budget, if there is one. `index` must outlive this object.
  SpaceBudget(LockedIndex& index, std::filesystem::path state_folder,
              std::optional<std::size_t> configured)
      : index_(index), state_folder_(std::move(state_folder)), configured_(configured) {}

  // The size of the entries and the index, as of the last measure().
  std::size_t bytes() const { return bytes_; }
  // 0 until the index has been opened.
  std::size_t budget() const { return budget_; }

  // Reads the folder's size from the index, and returns it.
  std::size_t measure();
  // Starts afresh after the index has been opened. Call update_default_budget() next.
  void reset();
  // Without a configured budget, sets the budget from the disk's free space.
  void update_default_budget();

  std::size_t free_on_disk() const;
  // The most that the folder may hold while the disk has `free` bytes left.
  std::size_t limit(std::size_t free) const;
  // The most that all notes together may take.
  std::size_t note_limit() const;

 private:
  LockedIndex& index_;
  std::filesystem::path state_folder_;
  std::optional<std::size_t> configured_;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::size_t> budget_ = 0;
};

}  // namespace reprise::storage
