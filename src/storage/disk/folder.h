#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "base/listing.h"
#include "base/os/file_lock.h"
#include "storage/chain.h"
#include "storage/disk/entries_to_evict.h"
#include "storage/disk/folder_layout.h"
#include "storage/disk/folder_lookup.h"
#include "storage/disk/locked_index.h"
#include "storage/disk/space_budget.h"
#include "storage/disk/write_budget.h"

namespace reprise::storage {

struct FolderOptions {
  std::filesystem::path path;
  // The most bytes that the folder may hold. The default is a tenth of the space that it could use,
  // and never less than it holds. With any budget, the folder stops growing before the disk is
  // full.
  std::optional<std::size_t> budget;
  std::size_t daily_writes = std::size_t{100} << 30U;  // the most bytes to write in 24 hours
  Evictor evictor;                                     // chooses what to delete to make room
  // Hears of the faults that the folder repairs by itself, and therefore does not throw.
  std::function<void(const std::string&)> on_fault;
  std::string model;  // the model's name, as `reprise cache` shows it
};

// The disk tier: a cache folder with one file for each entry, which is a stored span or checkpoint,
// and an SQLite index of the entries. The index also holds notes, which are small values stored by
// key. This class makes a server's changes to the folder, and keeps them within its two budgets.
// Several servers may share a folder, so each change holds a file lock.
//
// FolderWorker owns it. Calls block on the disk, and throw if it fails. A change that fails half
// way can leave the files and the index in disagreement, which the next change repairs first.
class Folder {
 public:
  // Does not touch the disk.
  explicit Folder(FolderOptions options);

  // Any thread may call the methods from here to is_shutting_down().

  const FolderLookup& lookup() const { return lookup_; }
  // Calls `work` with the Index, which it may only read, and returns the result.
  template <typename Work>
  auto with_index(Work work) {
    return index_.use(work);
  }

  // The figures never block. They are as of this server's last change to the folder.
  std::size_t bytes() const { return space_.bytes(); }
  std::size_t bytes_written() const { return bytes_written_; }  // of entries, by this process
  std::size_t budget() const { return space_.budget(); }        // 0 until the folder is open
  // What is left of the day's write budget, from 0 to 1. share_of_writes_left() is also 0 while
  // that is too little for the latest entry.
  double share_of_writes_left() const { return writes_.usable_share(); }
  double unspent_share() const { return writes_.unspent_share(); }

  // After this call, a change gives up on another server's lock after two seconds, and the changes
  // that follow do not wait at all. So a server that hangs cannot keep this one from stopping.
  void begin_shutdown() { is_shutting_down_ = true; }
  bool is_shutting_down() const { return is_shutting_down_; }

  // Only one thread at a time may call the rest.

  // Creates the folder if it is missing, and opens the index. It waits for no other server, and
  // takes no longer with more entries.
  void open();
  // Makes the index agree with the files, whatever a crash or a person has left, and evicts down to
  // the budget. It does nothing if that has been done since the index was opened. Every change
  // starts with the same repair.
  void repair();
  // Deletes the index, and builds a new one from the entries' files. The notes are lost.
  void rebuild();
  // Whether the folder has neither entries nor an index, as when it could never be opened.
  bool is_blank() const;

  // Stores a block, and evicts other entries if it needs room. Returns whether the folder has the
  // block, which includes having had it before. It is refused if the spans before it are missing,
  // or if a budget has no room.
  bool write(Key root, const Block& block);
  // Counts a request that used `chain`, so that those entries are evicted later.
  void touch(const Chain& chain, Scope tenant = {});

  // Stores a note of this model's, unless a budget has no room for it.
  void put_note(Key name, const std::string& value, Key conversation = {});
  // Like put_note(), for a note that serves all models and holds no user's text.
  void put_shared_note(Key name, const std::string& value);
  // Counts a use of each note, so that it is evicted later.
  void touch_notes(std::span<const Key> names);
  // Removes a conversation's notes, and returns their names.
  std::vector<Key> erase_notes(Key conversation);

  // Removes an entry that could not be read, with all that hangs from it, and returns true. Returns
  // false if the entry has been evicted or written again since its look-up.
  bool discard(const Located& entry, bool was_missing);
  // Removes the path after position `keep`, with every branch that leaves it there. One span may
  // cross `keep`. If `head` holds that span's part before `keep`, it replaces the span. Otherwise
  // the whole span goes, with all that hangs from it.
  void erase(Key root, TokenView tokens, Position keep, const std::optional<Block>& head = {});

 private:
  // The look-up for the latest write. The next write usually continues the same path.
  struct LastWrite {
    Tokens tokens;
    PathWalk walk;
  };

  // Takes the file lock, and then opens and repairs the index if it needs that.
  FileLock lock_for_change();
  FileLock take_lock();
  void create() const;
  void open_index(bool must_write);

  // The rest need the file lock.
  void repair_now();
  const PathWalk& walk_to(Key root, TokenView tokens);
  bool make_room_for_entry(std::size_t bytes, const Chain& chain, const Block& block);
  bool make_room(std::size_t bytes, std::size_t limit, const Spared& spared = {});
  void store_entry(const Entry& entry, const Block& block);
  void remove_with_descendants(Key name);
  void remove(std::span<const Key> names);

  // Takes the file lock itself.
  void store_note(const Note& note);

  FolderOptions options_;
  std::filesystem::path state_folder_;
  LockedIndex index_;
  FolderLookup lookup_;
  SpaceBudget space_;
  WriteBudget writes_;
  std::atomic<std::size_t> bytes_written_ = 0;
  std::atomic<bool> is_shutting_down_ = false;
  bool has_given_up_on_lock_ = false;  // during a shutdown
  bool evicted_in_vain_ = false;       // entries were evicted on a full disk, and the write failed
  bool needs_repair_ = true;           // the files and the index may disagree
  bool needs_check_ = true;            // the index has not been checked for damage since opening
  LastWrite last_write_;
};

}  // namespace reprise::storage
