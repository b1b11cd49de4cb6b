// The little of SQLite that the index needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "base/key.h"

struct sqlite3;
struct sqlite3_stmt;

namespace reprise::storage {

// What a Database throws when its file is not what was written.
class DamagedIndex : public Error {
 public:
  explicit DamagedIndex(const std::string& why)
      : Error(Kind::kFailed, "the index is damaged: " + why) {}
};

// These two may pass. Other failures are plain Errors.
struct BusyIndex : Error {
  BusyIndex() : Error(Kind::kFailed, "cannot use the index: another process holds it") {}
};
struct FullDisk : Error {
  FullDisk() : Error(Kind::kFailed, "the disk is full") {}
};

// A statement's rows. Values are valid until the next row.
class SqlRows {
 public:
  explicit SqlRows(sqlite3_stmt* statement);

  bool next();
  std::int64_t number(int column) const;
  ByteView bytes(int column) const;
  std::string text(int column) const;
  Key key(int column) const;

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;  // resets it
};

// One thread at a time.
class Database {
 public:
  // A write-ahead log would be mapped into memory, and truncating its file would then kill the
  // process. Set this before any write: Windows cannot delete another's open journal.
  static constexpr const char* kJournalOnDisk = "PRAGMA journal_mode = TRUNCATE";
  static constexpr const char* kJournalInMemory = "PRAGMA journal_mode = MEMORY";

  explicit Database(const std::filesystem::path& file, bool writes = true);

  void run_script(const char* sql);

  // `sql` is a literal, and is prepared only once.
  template <typename... Values>
  SqlRows query(const char* sql, const Values&... values) {
    sqlite3_stmt* statement = prepare(sql);
    [[maybe_unused]] int index = 0;
    (bind(statement, ++index, values), ...);
    return SqlRows(statement);
  }

  template <typename... Values>
  void run(const char* sql, const Values&... values) {
    query(sql, values...).next();
  }

  // The first column of the first row, or 0.
  template <typename... Values>
  std::int64_t number(const char* sql, const Values&... values) {
    SqlRows rows = query(sql, values...);
    return rows.next() ? rows.number(0) : 0;
  }

  template <typename Work>
  void transaction(Work work) {
    run("BEGIN IMMEDIATE");
    try {
      work();
      run("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

  // For deletions, which must work on a full disk. If the journal has no room there, `work` runs
  // again with the journal in memory, and a crash meanwhile can damage the file.
  template <typename Work>
  void even_if_full(Work work) {
    try {
      work();
    } catch (const FullDisk&) {
      run_script(kJournalInMemory);
      try {
        work();
      } catch (...) {
        run_script(kJournalOnDisk);
        throw;
      }
      run_script(kJournalOnDisk);
    }
  }

  // Whether it could be opened only for reading, or its header forbids changes.
  bool is_read_only() const;
  // Whether the file was deleted or replaced since it was opened.
  bool has_moved() const;

 private:
  sqlite3_stmt* prepare(const char* sql);
  void roll_back();
  static void bind(sqlite3_stmt* statement, int index, std::int64_t value);
  static void bind(sqlite3_stmt* statement, int index, ByteView value);
  static void bind(sqlite3_stmt* statement, int index, Key value);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace reprise::storage
