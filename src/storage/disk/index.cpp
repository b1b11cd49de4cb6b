#include "storage/disk/index.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "base/os/files.h"

namespace reprise::storage {
namespace {

// In `entries`, the columns `first` and `last` are an entry's `from` and `to`. Tokens have a table
// of their own, so that listing the entries does not read them. Triggers keep `totals` up to date,
// and count 100 bytes of overhead for each note.
//
// `note_uses.used` is not on the clock of requests, but on one that counts the bytes of the notes
// written. `note_uses.model` is null for a note from an earlier release, whose model is not known.
constexpr const char* kSchema = R"sql(
  CREATE TABLE IF NOT EXISTS entries (
    name BLOB PRIMARY KEY, parent BLOB, is_checkpoint, is_landmark, first, start, last, bytes, used
  ) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS by_parent ON entries (parent, is_checkpoint);
  CREATE TABLE IF NOT EXISTS tokens (name BLOB PRIMARY KEY, tokens BLOB);
  CREATE TABLE IF NOT EXISTS notes (name BLOB PRIMARY KEY, value BLOB, sum BLOB);
  CREATE TABLE IF NOT EXISTS labels (name BLOB PRIMARY KEY, root, tenant, model) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS note_owners (name BLOB PRIMARY KEY, conversation) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS note_uses (name BLOB PRIMARY KEY, model, used) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS by_use ON note_uses (used);
  CREATE TABLE IF NOT EXISTS writes (hour INTEGER PRIMARY KEY, bytes);
  CREATE TABLE IF NOT EXISTS totals (id INTEGER PRIMARY KEY, entry_bytes, note_bytes, clock);
  INSERT OR IGNORE INTO totals VALUES (1, 0, 0, 0);
  CREATE TRIGGER IF NOT EXISTS entry_added AFTER INSERT ON entries BEGIN
    UPDATE totals SET entry_bytes = entry_bytes + new.bytes;
  END;
  CREATE TRIGGER IF NOT EXISTS entry_removed AFTER DELETE ON entries BEGIN
    UPDATE totals SET entry_bytes = entry_bytes - old.bytes;
    DELETE FROM tokens WHERE name = old.name;
  END;
  CREATE TRIGGER IF NOT EXISTS note_added AFTER INSERT ON notes BEGIN
    UPDATE totals SET note_bytes = note_bytes + length(new.value) + 100;
  END;
  CREATE TRIGGER IF NOT EXISTS note_removed AFTER DELETE ON notes BEGIN
    UPDATE totals SET note_bytes = note_bytes - length(old.value) - 100;
  END;
  CREATE TRIGGER IF NOT EXISTS note_disowned AFTER DELETE ON notes BEGIN
    DELETE FROM note_owners WHERE name = old.name;
  END;
  CREATE TRIGGER IF NOT EXISTS note_unused AFTER DELETE ON notes BEGIN
    DELETE FROM note_uses WHERE name = old.name;
  END;
  INSERT OR IGNORE INTO note_uses
    SELECT name, NULL, rowid - (SELECT max(rowid) FROM notes) FROM notes;
)sql";

// Each change is one transaction, so these conditions hold after any crash, and only damage breaks
// them. 1 << 46 is beyond any real value: no disk takes 64 TiB in an hour.
constexpr const char* kIsConsistent = R"sql(
  SELECT entry_bytes = (SELECT total(bytes) FROM entries)
    AND note_bytes = (SELECT total(length(value) + 100) FROM notes)
    AND clock BETWEEN 0 AND 1 << 46
    AND NOT EXISTS (SELECT 1 FROM entries WHERE used > clock)
    AND NOT EXISTS (
      SELECT 1 FROM entries WHERE NOT is_checkpoint AND name NOT IN (SELECT name FROM tokens))
    AND NOT EXISTS (SELECT 1 FROM writes WHERE bytes > 1 << 46)
  FROM totals)sql";

std::array<std::filesystem::path, 2> with_journal(const std::filesystem::path& file) {
  return {file, std::filesystem::path(file) += "-journal"};
}

// Returns `index`, after making sure that it and its journal are private regular files, or absent.
// With a folder in a file's place SQLite would fail for ever, and with a pipe it would hang.
std::filesystem::path checked_files(const std::filesystem::path& index) {
  for (const std::filesystem::path& file : with_journal(index)) {
    if (exists(symlink_status(file)) && !is_regular_file(file))
      throw DamagedIndex(file.filename().string() + " is not a file");
    make_private(file);
  }
  return index;
}

void check_note(Key name, ByteView value, Key sum) {
  if (sum != combine(name, hash(value))) throw DamagedIndex("a note's checksum is wrong");
}

// Converts the current row of a query that starts with the columns of `entries`, and checks it.
IndexRow to_row(const SqlRows& rows) {
  const auto position = [&](int column) { return static_cast<Position>(rows.number(column)); };
  const IndexRow row{.name = rows.key(0),
                     .parent = rows.key(1),
                     .is_checkpoint = rows.number(2) != 0,
                     .is_landmark = rows.number(3) != 0,
                     .from = position(4),
                     .start = position(5),
                     .to = position(6),
                     .bytes = static_cast<std::size_t>(rows.number(7)),
                     .used = rows.number(8)};
  if (row.from < 0 || row.start < row.from || row.to < row.start || row.to == 0 ||
      rows.number(7) <= 0) {
    throw DamagedIndex("an entry's numbers make no sense");
  }
  return row;
}

std::vector<IndexRow> to_rows(SqlRows rows) {
  std::vector<IndexRow> all;
  while (rows.next()) all.push_back(to_row(rows));
  return all;
}

std::int64_t this_hour() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::floor<std::chrono::hours>(now).count();
}

std::int64_t as_number(std::size_t bytes) {
  return static_cast<std::int64_t>(bytes);
}

}  // namespace

void check_index(const std::filesystem::path& file) {
  Database database(file, /*writes=*/false);
  if (database.number("SELECT 1 FROM pragma_integrity_check WHERE integrity_check != 'ok'") != 0)
    throw DamagedIndex("its pages are inconsistent");
  if (database.number(kIsConsistent) == 0) throw DamagedIndex("its tables disagree");
  for (SqlRows notes = database.query("SELECT name, value, sum FROM notes"); notes.next();)
    check_note(notes.key(0), notes.bytes(1), notes.key(2));
}

void delete_index(const std::filesystem::path& file) {
  for (const std::filesystem::path& one : with_journal(file)) remove_all(one);
}

// Nothing is synced, since a damaged index is rebuilt. secure_delete overwrites erased tokens and
// notes, and auto_vacuum gives their space back.
Index::Index(const std::filesystem::path& file) : database_(checked_files(file)) {
  make_private(file);  // again, because opening may have created the file
  database_.run_script("PRAGMA page_size = 1024");
  database_.run_script(Database::kJournalOnDisk);
  database_.run_script(
      "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY");
  if (database_.number("SELECT count(*) FROM sqlite_schema") > 0) return;
  database_.run_script("PRAGMA auto_vacuum = FULL");
  database_.transaction([&] { database_.run_script(kSchema); });
}

// The caller was able to lock the folder for writing, so an index that refuses changes is damaged.
void Index::upgrade() {
  if (is_read_only()) throw DamagedIndex("it cannot be changed");
  database_.transaction([&] { database_.run_script(kSchema); });
}

std::size_t Index::bytes() {
  return database_.number("SELECT max(entry_bytes, 0) FROM totals") +
         (database_.number("PRAGMA page_count") * database_.number("PRAGMA page_size"));
}

bool Index::is_empty() {
  return database_.number("SELECT 1 FROM entries LIMIT 1") == 0;
}

std::optional<std::pair<IndexRow, Tokens>> Index::span(Key name) {
  SqlRows rows = database_.query(
      "SELECT entries.*, tokens FROM entries JOIN tokens USING (name) WHERE name = ?", name);
  if (!rows.next()) return std::nullopt;
  const IndexRow row = to_row(rows);
  const ByteView bytes = rows.bytes(9);
  if (bytes.empty() || bytes.size() != (row.to - row.start) * sizeof(Token)) {
    throw DamagedIndex("a span has the wrong number of tokens");
  }
  Tokens tokens(row.to - row.start);
  std::memcpy(tokens.data(), bytes.data(), bytes.size());
  return std::pair{row, std::move(tokens)};
}

std::vector<IndexRow> Index::children(Key parent, bool checkpoints) {
  return to_rows(
      database_.query("SELECT * FROM entries WHERE parent = ? AND is_checkpoint = ? ORDER BY start",
                      parent, std::int64_t{checkpoints}));
}

std::vector<IndexRow> Index::all() {
  std::vector<IndexRow> rows = to_rows(database_.query("SELECT * FROM entries"));
  std::ranges::sort(rows, {},
                    [](const IndexRow& row) { return std::pair{row.start, !row.is_checkpoint}; });
  return rows;
}

bool Index::has(Key name, Position from, Position to) {
  return database_.number("SELECT 1 FROM entries WHERE name = ? AND first = ? AND last = ?", name,
                          from, to) != 0;
}

void Index::insert(const Entry& entry, std::size_t bytes, std::int64_t age) {
  const Key name = entry.name();
  database_.transaction([&] {
    database_.run("DELETE FROM entries WHERE name = ?", name);
    database_.run("INSERT INTO entries SELECT ?, ?, ?, ?, ?, ?, ?, ?, clock - ? FROM totals", name,
                  entry.parent, std::int64_t{entry.is_checkpoint}, std::int64_t{entry.is_landmark},
                  entry.from, entry.start, entry.to(), as_number(bytes), age);
    if (entry.is_checkpoint) return;
    const TokenView own = TokenView(entry.tokens).subspan(entry.start - entry.from);
    database_.run("INSERT OR REPLACE INTO tokens VALUES (?, ?)", name, std::as_bytes(own));
  });
}

void Index::remove(std::span<const Key> names) {
  const auto remove_rows = [&] {
    for (const Key name : names) {
      database_.run("DELETE FROM entries WHERE name = ?", name);
      database_.run("DELETE FROM labels WHERE name = ?", name);
    }
  };
  database_.even_if_full([&] { database_.transaction(remove_rows); });
}

void Index::label(Key first_span, const PathLabel& label) {
  database_.run("INSERT OR IGNORE INTO labels SELECT name, ?, ?, ? FROM entries WHERE name = ?",
                label.root, label.tenant, std::as_bytes(std::span(label.model)), first_span);
}

std::map<Key, Scope> Index::tenants() {
  std::map<Key, Scope> all;
  for (SqlRows rows = database_.query("SELECT name, tenant FROM labels"); rows.next();) {
    all[rows.key(0)] = rows.key(1);
  }
  return all;
}

void Index::touch(std::span<const Key> names) {
  database_.transaction([&] {
    database_.run("UPDATE totals SET clock = clock + 1");
    for (const Key name : names) {
      database_.run("UPDATE entries SET used = (SELECT clock FROM totals) WHERE name = ?", name);
    }
  });
}

std::int64_t Index::clock() {
  return database_.number("SELECT clock FROM totals");
}

void Index::charge(std::size_t bytes) {
  database_.transaction([&] {
    database_.run("DELETE FROM writes WHERE hour < ?", this_hour() - 24);
    database_.run("INSERT INTO writes VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + ?2",
                  this_hour(), as_number(bytes));
  });
}

// The hour that began 24 hours ago counts in full, so no period of 24 hours sees more than the
// budget.
std::size_t Index::written_today() {
  return database_.number("SELECT sum(max(bytes, 0)) FROM writes WHERE hour BETWEEN ?1 - 24 AND ?1",
                          this_hour());
}

std::optional<std::string> Index::note(Key name) {
  SqlRows rows = database_.query("SELECT value, sum FROM notes WHERE name = ?", name);
  if (!rows.next()) return std::nullopt;
  check_note(name, rows.bytes(0), rows.key(1));
  return rows.text(0);
}

// A server of an earlier release may have added notes without a row in `note_uses`. Those are
// evicted last.
void Index::put_note(const Note& note, std::size_t limit) {
  const auto& [name, value, conversation, model] = note;
  database_.transaction([&] {
    database_.run("DELETE FROM notes WHERE name = ?", name);
    database_.run("INSERT INTO notes VALUES (?, coalesce(?, x''), ?)", name,
                  std::as_bytes(std::span(value)), combine(name, hash(value)));
    database_.run("INSERT OR REPLACE INTO note_owners VALUES (?, ?)", name, conversation);
    database_.run(
        "INSERT OR REPLACE INTO note_uses "
        "SELECT ?, coalesce(?, x''), coalesce(max(used), 0) + ? + 100 FROM note_uses",
        name, std::as_bytes(std::span(model)), as_number(value.size()));
    while (database_.number("SELECT note_bytes > ? FROM totals, notes LIMIT 1", as_number(limit))) {
      database_.run(
          "DELETE FROM notes WHERE rowid = coalesce("
          "(SELECT notes.rowid FROM note_uses CROSS JOIN notes USING (name) ORDER BY used LIMIT 1),"
          "(SELECT min(rowid) FROM notes))");
    }
  });
}

// A chat uses all its notes at each turn. To spare the disk, a use is recorded only if an eighth of
// the limit has been written since the note's last recorded use.
std::size_t Index::touch_notes(std::span<const Key> names, std::size_t limit) {
  std::size_t changed = 0;
  database_.transaction([&] {
    const std::int64_t now = database_.number("SELECT max(used) FROM note_uses");
    for (const Key name : names) {
      database_.run("UPDATE note_uses SET used = ?1 WHERE name = ?2 AND used < ?1 - ?3", now, name,
                    as_number(limit / 8));
      changed += database_.number("SELECT changes()");
    }
  });
  return changed;
}

std::vector<Key> Index::notes_of(Key conversation) {
  std::vector<Key> names;
  for (SqlRows rows =
           database_.query("SELECT name FROM note_owners WHERE conversation = ?", conversation);
       rows.next();) {
    names.push_back(rows.key(0));
  }
  return names;
}

void Index::remove_notes(std::span<const Key> names) {
  const auto remove_rows = [&] {
    for (const Key name : names) database_.run("DELETE FROM notes WHERE name = ?", name);
  };
  database_.even_if_full([&] { database_.transaction(remove_rows); });
}

// An earlier release left what it deleted in the free space of the pages, which only VACUUM wipes.
void Index::clear_notes(const std::optional<std::string>& model) {
  database_.even_if_full([&] {
    if (model) {
      database_.run(
          "DELETE FROM notes WHERE name NOT IN (SELECT name FROM note_uses WHERE model != ?)",
          std::as_bytes(std::span(*model)));
    } else {
      database_.run("DELETE FROM notes");
    }
    database_.run_script("VACUUM");
  });
}

std::vector<Key> Index::noted_keys() {
  std::vector<Key> keys;
  for (SqlRows rows = database_.query("SELECT value FROM notes WHERE length(value) = 32 "
                                      "GROUP BY value ORDER BY max(rowid) DESC LIMIT 32");
       rows.next();) {
    if (const std::optional<Key> key = Key::from_hex(rows.text(0))) keys.push_back(*key);
  }
  return keys;
}

}  // namespace reprise::storage
