#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "base/listing.h"
#include "base/tree_snapshot.h"
#include "storage/chain.h"
#include "storage/disk/index.h"

namespace reprise::storage {

struct FolderOptions {
  std::filesystem::path path;
  std::optional<std::size_t> budget;  // empty: a tenth of the space that it could use
  std::size_t daily_writes = std::size_t{100} << 30U;
  Evictor evictor;
  std::function<void(const std::string&)> on_fault;  // for those that are mended on the way
};

// A cache folder: a file for each entry, an index, and two budgets. Servers that share it take
// turns to change it, under a file lock. Calls block on the disk, and failures throw an Error.
//
// Any thread may read. One thread at a time may call the rest.
class Folder {
 public:
  explicit Folder(FolderOptions options);

  Chain find(Key root, TokenView tokens);
  std::optional<std::string> note(Key name);
  TreeSnapshot draw(Key root);
  bool is_empty();
  std::size_t bytes();
  // Of entries, by this process.
  std::size_t bytes_written() const { return bytes_written_; }
  // 0 until the folder has been opened.
  std::size_t budget() const { return budget_; }
  double share_of_writes_left() const { return writes_left_; }

  // Creates the folder if need be, and opens its index. It waits for no other server, and takes
  // no longer with more entries.
  void open();
  // Makes the index and the files agree, whatever a crash or a person has left, and the budget
  // hold. The first change after opening does so too.
  void repair();
  // The same from an empty index.
  void rebuild();

  // Does nothing if the piece is there already. False if it cannot be kept: the spans below it are
  // missing, or a budget has no room.
  bool write(Key root, const Piece& piece);
  void put_note(Key name, const std::string& value);
  // Counts a request, which stopped at these entries.
  void touch(std::span<const Key> names);
  // Removes an entry and all that hangs from it.
  void discard(Key name);
  // Whether the index lists an entry that has no file. One that was evicted is not listed.
  bool has_lost(Key name);
  // Removes the part of this path that no other shares. A span that another forks from stays whole.
  void erase(Key root, TokenView tokens);

  static std::optional<Key> name_of(const std::filesystem::path& file);

 private:
  class Turn;

  template <typename Use>
  auto with_index(Use use) {
    const std::scoped_lock lock(mutex_);
    if (!index_) throw Error::failed("the cache folder is not open");
    return use(*index_);
  }

  const std::filesystem::path& create() const;
  void open_index();
  void reconcile();
  bool afford(std::size_t bytes, std::optional<Key> pinned);
  bool make_room(std::size_t bytes, std::optional<Key> pinned);
  void remove_above(Key name);
  void remove(std::span<const Key> names);
  std::filesystem::path file_of(Key name) const;

  FolderOptions options_;
  std::filesystem::path home_;  // within options_.path; it holds all that Reprise writes
  std::atomic<std::size_t> budget_ = 0;
  std::atomic<std::size_t> bytes_written_ = 0;
  std::atomic<double> writes_left_ = 1;
  bool needs_repair_ = true;
  std::mutex mutex_;  // guards the index, and is never held while an entry's file is used
  std::optional<Index> index_;
};

// What a file of this size takes from the budget.
std::size_t in_blocks(std::size_t bytes);

}  // namespace reprise::storage
