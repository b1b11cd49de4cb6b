#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/disk/database.h"
#include "storage/entry.h"

namespace reprise::storage {

// What the index knows of an entry without opening its file. The first fields are those of Entry.
struct IndexRow {
  Key name;
  Key parent;
  bool is_checkpoint = false;
  bool is_landmark = false;
  Position from = 0;
  Position start = 0;
  Position to = 0;
  std::size_t bytes = 0;  // what its file takes on the disk
  std::int64_t used = 0;  // Index::clock() when a request's match last ended at this entry
};

// Says whose paths begin with a span. It is kept only for a path's first span.
struct PathLabel {
  Key root;
  Scope tenant;
  std::string model;
};

// A small value that the index keeps by name, such as the tokens of a reply.
struct Note {
  Key name;
  std::string_view value;
  Key conversation;        // erasing this conversation removes the note
  std::string_view model;  // clearing this model removes the note; empty if it serves all models
};

// Reads the whole index on a connection of its own. Throws a DamagedIndex for any damage that can
// be seen without the entries' files. It changes nothing.
void check_index(const std::filesystem::path& file);
// Deletes the index and its journal. No Index in this process may have the file open.
void delete_index(const std::filesystem::path& file);

// The SQLite catalogue of a cache folder, which all servers that use the folder share. It holds a
// row for each entry with the tokens of the spans, the notes, and the count of the day's writes.
// The entries' rows can be rebuilt from their files, but the notes cannot.
//
// One thread at a time may call it: see LockedIndex. Failures throw an Error, or a DamagedIndex if
// the contents are wrong. Each change is one transaction, so a failed change leaves nothing behind.
class Index {
 public:
  // Opens the file, and creates it if it is missing. Opening an existing index writes nothing, so
  // it works on a full or read-only disk.
  explicit Index(const std::filesystem::path& file);

  // Adds the tables that an earlier release lacked. Call it before the first change, while holding
  // the folder's lock.
  void upgrade();
  bool is_read_only() const { return database_.is_read_only(); }
  // Whether the file was deleted or replaced since it was opened.
  bool has_moved() const { return database_.has_moved(); }
  // The size of the entries' files and of the index itself.
  std::size_t bytes();
  // Whether there are no entries.
  bool is_empty();

  // The span of this name, with its tokens from `start` on.
  std::optional<std::pair<IndexRow, Tokens>> span(Key name);
  // The checkpoints, or the spans, that hang from the span `parent`, in order of `start`.
  std::vector<IndexRow> children(Key parent, bool checkpoints);
  // Every entry, with parents before their children, and a checkpoint before the spans that start
  // at its position.
  std::vector<IndexRow> all();

  // Whether the entry of this name is listed with exactly these positions.
  bool has(Key name, Position from, Position to);

  // Adds an entry whose file takes `bytes`, and which was last used `age` requests ago. It replaces
  // an entry of the same name.
  void insert(const Entry& entry, std::size_t bytes, std::int64_t age = 0);
  // Removes the entries' rows. It works on a full disk too.
  void remove(std::span<const Key> names);
  // Labels a path's first span, unless that has a label already.
  void label(Key first_span, const PathLabel& label);
  // The tenant of each labelled span, by the span's name.
  std::map<Key, Scope> tenants();
  // Advances the clock by one request, and records that the request's match ended at these entries.
  void touch(std::span<const Key> names);
  // The number of requests that have been counted, by all servers.
  std::int64_t clock();

  // Adds to the count of bytes written, which is kept for each hour.
  void charge(std::size_t bytes);
  // The bytes written in the last 24 hours.
  std::size_t written_today();

  std::optional<std::string> note(Key name);
  // Adds or replaces a note. Then drops the least recently used while all notes exceed `limit`
  // bytes.
  void put_note(const Note& note, std::size_t limit);
  // Counts a use of each note, and returns how many rows that changed. `limit` is as for
  // put_note().
  std::size_t touch_notes(std::span<const Key> names, std::size_t limit);
  std::vector<Key> notes_of(Key conversation);
  void remove_notes(std::span<const Key> names);
  // Removes all notes, or those that may be this model's, and wipes what was removed from the file.
  void clear_notes(const std::optional<std::string>& model);
  // The values of the 32 latest notes that hold a key in hex. Those are the hashes of model files,
  // and the keys of the engines that have used the folder.
  std::vector<Key> noted_keys();

 private:
  Database database_;
};

}  // namespace reprise::storage
