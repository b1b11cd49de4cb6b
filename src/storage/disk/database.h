// A thin wrapper of SQLite, with only what the index and the response store need. Failures become
// exceptions.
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

// Thrown when a database's content is not what was written. The remedy is to delete the file.
class DamagedIndex : public Error {
 public:
  explicit DamagedIndex(const std::string& why)
      : Error(Kind::kFailed, "the index is damaged: " + why) {}
};

// These two failures may be temporary. Any other failure of the system is a plain Error.
struct BusyIndex : Error {
  BusyIndex() : Error(Kind::kFailed, "cannot use the index: another process holds it") {}
};
struct FullDisk : Error {
  FullDisk() : Error(Kind::kFailed, "the disk is full") {}
};

// The result of a query. Call next() before reading the first row, and until it returns false. What
// bytes() returns is valid only until the next row. Columns count from 0.
class SqlRows {
 public:
  explicit SqlRows(sqlite3_stmt* statement);

  bool next();
  std::int64_t number(int column) const;
  ByteView bytes(int column) const;
  std::string text(int column) const;
  // Throws a DamagedIndex if the column does not have the size of a key.
  Key key(int column) const;

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;  // the deleter only resets it
};

// One connection to a SQLite file. One thread at a time may call it. It waits up to two seconds for
// another process's lock, and then throws a BusyIndex.
class Database {
 public:
  // The usual journal mode. A write-ahead log is not used because it is mapped into memory, so
  // truncating its file would kill the process. Set this mode before any write: the default mode
  // deletes the journal, which Windows refuses while another process has it open.
  static constexpr const char* kJournalOnDisk = "PRAGMA journal_mode = TRUNCATE";
  // Needs no room on the disk, but a crash during a transaction can damage the file.
  static constexpr const char* kJournalInMemory = "PRAGMA journal_mode = MEMORY";

  // With `writes`, a missing file is created.
  explicit Database(const std::filesystem::path& file, bool writes = true);

  // Runs one or more statements that have no parameters.
  void run_script(const char* sql);

  // Starts a query, with `values` as its parameters. `sql` must be a string literal, because the
  // prepared statement is cached under its address. So the same query cannot be open twice at once.
  template <typename... Values>
  SqlRows query(const char* sql, const Values&... values) {
    sqlite3_stmt* statement = prepare(sql);
    [[maybe_unused]] int index = 0;
    (bind(statement, ++index, values), ...);
    return SqlRows(statement);
  }

  // Runs a statement whose rows are not needed.
  template <typename... Values>
  void run(const char* sql, const Values&... values) {
    query(sql, values...).next();
  }

  // Runs a query, and returns the first column of its first row, or 0 if it has no rows.
  template <typename... Values>
  std::int64_t number(const char* sql, const Values&... values) {
    SqlRows rows = query(sql, values...);
    return rows.next() ? rows.number(0) : 0;
  }

  // Runs `work` in a transaction, which is rolled back if `work` throws.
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

  // Whether the file could be opened only for reading, or its header forbids changes.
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
