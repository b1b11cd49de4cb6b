#pragma once

#include <atomic>
#include <mutex>

#include "base/listing.h"
#include "base/os/file_lock.h"
#include "base/tree_snapshot.h"
#include "storage/chain.h"
#include "storage/disk/index.h"

namespace reprise::storage {

struct FolderOptions {
  std::filesystem::path path;
  // Empty: a tenth of the space that it could use, and never less than it holds. Whatever it is,
  // the folder stops growing before the disk is full.
  std::optional<std::size_t> budget;
  std::size_t daily_writes = std::size_t{100} << 30U;
  Evictor evictor;
  std::function<void(const std::string&)> on_fault;  // for those that are mended on the way
  std::string model;                                 // the name that `reprise cache` shows
};

// A cache folder: a file for each entry, an index, and two budgets. Servers that share it take
// turns to change it, under a file lock. Calls block on the disk, and failures throw an Error.
class Folder {
 public:
  explicit Folder(FolderOptions options);

  // folder_lookup.cpp. Any thread may call these.
  Chain find(Key root, TokenView tokens);
  // The last place below `limit` where another path leaves this one.
  Position last_fork(Key root, TokenView tokens, Position limit);
  // The tokens of the root's paths, the most recently used first, while they fit in `room`.
  std::vector<Tokens> recent_paths(Key root, Position room);
  // The tokens of all the paths that share more than `keep` with this one.
  std::vector<Tokens> branches(Key root, TokenView tokens, Position keep);
  TreeSnapshot snapshot(Key root);

  // Any thread may read the index with this.
  template <typename Work>
  auto with_index(Work work) {
    const std::scoped_lock lock(mutex_);
    if (!index_) throw Error::failed("the cache folder is not open");
    return work(*index_);
  }

  // These never wait, and are as of the last change.
  std::size_t bytes() const { return bytes_; }
  std::size_t bytes_written() const { return bytes_written_; }  // of entries, by this process
  std::size_t budget() const { return budget_; }                // 0 until it has been opened
  // Of the day's budget. The first is 0 while that has no room for the latest entry.
  double share_of_writes_left() const { return is_refusing_ ? 0 : unspent_share(); }
  double unspent_share() const { return unspent_share_; }
  // From now on, another holder of the lock is waited for only once, and briefly.
  void begin_shutdown() { is_shutting_down_ = true; }
  bool is_shutting_down() const { return is_shutting_down_; }

  // One thread at a time may call the rest.

  // Creates the folder if need be, and opens its index. It waits for no other server, and takes
  // no longer with more entries.
  void open();
  // Makes the index and the files agree, whatever a crash or a person has left, and the budget
  // hold. The first change after opening does so too.
  void repair();
  // The same from an empty index.
  void rebuild();
  // Whether it has neither entries nor an index, as when it could never be opened.
  bool is_blank() const;

  // Does nothing if the block is there already. False if it cannot be kept: the spans below it are
  // missing, or a budget has no room.
  bool write(Key root, const Block& block);
  void put_note(Key name, const std::string& value, Key conversation = {});
  // The same for a note that serves all models, and has nobody's text.
  void put_shared_note(Key name, const std::string& value);
  void touch_notes(std::span<const Key> names);
  // Returns their names.
  std::vector<Key> erase_notes(Key conversation);
  // Counts a request, which stopped where the chain ends.
  void touch(const Chain& chain, Scope tenant = {});

  // Removes a bad entry and all that hangs from it, unless it has been evicted or written again
  // since its look-up. Returns whether it did.
  bool discard(const Located& entry, bool was_missing);
  // Removes the path above `keep`, with every branch there. A span that reaches across `keep` gives
  // way to `head` if that holds its part below, or else goes with all that hangs from it.
  void erase(Key root, TokenView tokens, Position keep, const std::optional<Block>& head = {});

  static std::optional<Key> name_of(const std::filesystem::path& file);

 private:
  // A look-up that can go on along a longer path.
  struct Walk {
    Key root;
    Tokens tokens;
    std::vector<Key> keys{Key{}};
    Chain chain;
  };

  void walk_on(Walk& walk, TokenView tokens);
  std::vector<IndexRow> first_spans(Key root);
  std::vector<IndexRow> children(Key name, bool checkpoints);

  // This server's turn to change the folder. It begins by opening the index, and by counting the
  // files if that has not been done since.
  FileLock lock_for_change(bool repairs = true);
  const std::filesystem::path& create() const;
  void open_index(bool must_write);
  void reconcile();

  const Walk& walk_to(Key root, TokenView tokens);
  void put(const Entry& entry, const Block& block);
  void put(const Note& note);
  void remove_with_descendants(Key name);
  void remove(std::span<const Key> names);

  // folder_budgets.cpp
  bool may_write(std::size_t bytes);
  void charge(std::size_t bytes);
  std::size_t limit(std::size_t free) const;
  std::size_t note_limit() const;
  bool afford_entry(std::size_t bytes, const Chain& chain, const Block& block);
  bool make_room(std::size_t bytes, std::size_t limit, std::optional<Key> pinned = {},
                 std::int64_t age = 0);
  std::size_t measure();

  std::filesystem::path file_of(Key name) const { return state_folder_ / (name.hex() + ".entry"); }

  FolderOptions options_;
  std::filesystem::path state_folder_;  // within options_.path; it holds all that Reprise writes
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::size_t> budget_ = 0;
  std::atomic<std::size_t> bytes_written_ = 0;
  std::atomic<double> unspent_share_ = 1;
  std::atomic<bool> is_refusing_ = false;
  std::atomic<bool> is_shutting_down_ = false;
  std::size_t refused_bytes_ = 0;  // of the latest entry, if the day's budget refused it
  bool evicted_in_vain_ = false;   // for a write to a full disk, which then failed
  bool is_locked_out_ = false;
  bool needs_repair_ = true;
  bool needs_check_ = true;  // of the whole index, once after opening it
  Walk last_write_;          // the next usually goes on from there
  std::mutex mutex_;         // guards the index, and is never held while an entry's file is used
  std::optional<Index> index_;
};

inline constexpr std::size_t kIndexSlack = 256 << 10;  // its journal, and one change's growth

std::filesystem::path state_folder_in(const std::filesystem::path& folder);
// What a file of this size takes from the budget.
std::size_t in_blocks(std::size_t bytes);

}  // namespace reprise::storage
