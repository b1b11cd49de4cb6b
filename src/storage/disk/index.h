#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/disk/sqlite.h"
#include "storage/entry.h"

namespace reprise::storage {

// What the index knows of an entry without opening its file.
struct IndexRow {
  Key name;
  Key parent;
  bool is_checkpoint = false;
  bool is_landmark = false;
  Position from = 0;
  Position start = 0;
  Position to = 0;
  std::size_t bytes = 0;  // that its file takes
  std::int64_t used = 0;  // the clock when a request last stopped at it
};

// Whose paths begin with a span.
struct PathLabel {
  Key root;
  Scope tenant;
  std::string model;
};

// A small value that the index keeps, such as the tokens of a reply.
struct Note {
  Key name;
  std::string_view value;
  Key conversation;        // erasing it removes the note
  std::string_view model;  // and so does clearing this. Empty for a note that serves all models
};

// Reads the whole file on a connection of its own, and throws a DamagedIndex if it has any damage
// that shows without the entries' files. It changes nothing.
void check_index(const std::filesystem::path& file);
// No Index may have it open.
void delete_index(const std::filesystem::path& file);

// The catalogue of a cache folder, shared by all servers that use it. Its entries can be rebuilt
// from their files. One thread at a time; failures throw an Error, or a DamagedIndex.
class Index {
 public:
  // It writes only to create the file, so it also opens on a full or read-only disk.
  explicit Index(const std::filesystem::path& file);

  // Adds the tables that an earlier release lacked. Call it before the first change, with the
  // folder's lock.
  void upgrade();
  bool is_read_only() const { return database_.is_read_only(); }
  bool has_moved() const { return database_.has_moved(); }
  // Of the entries' files, and of the index itself.
  std::size_t bytes();
  bool is_empty();

  // A span, and its tokens from its start on.
  std::optional<std::pair<IndexRow, Tokens>> span(Key name);
  std::vector<IndexRow> children(Key parent, bool checkpoints);
  std::vector<IndexRow>
  all();  // parents before their children, and checkpoints before spans beside them

  bool has(Key name, Position from, Position to);

  // Replaces an entry of the same name.
  void insert(const Entry& entry, std::size_t bytes, std::int64_t age = 0);
  void remove(std::span<const Key> names);
  void label(Key first_span, const PathLabel& label);
  std::map<Key, Scope> tenants();  // by first span
  // Counts a request, which stopped at these.
  void touch(std::span<const Key> names);
  std::int64_t clock();

  // The count of the day's writes.
  void charge(std::size_t bytes);
  std::size_t written_today();

  std::optional<std::string> note(Key name);
  // Drops the least recently used notes when they exceed `limit` bytes.
  void put_note(const Note& note, std::size_t limit);
  // Counts a use of each. Returns how many rows that changed.
  std::size_t touch_notes(std::span<const Key> names, std::size_t limit);
  std::vector<Key> notes_of(Key conversation);
  void remove_notes(std::span<const Key> names);
  // Removes all notes, or those that may be this model's, and every trace of what was removed.
  void clear_notes(const std::optional<std::string>& model);
  // The latest notes that hold a key: the sums of files, and the keys of engines.
  std::vector<Key> noted_keys();

 private:
  Database database_;
};

}  // namespace reprise::storage
