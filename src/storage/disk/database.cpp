#include "storage/disk/database.h"

#include <sqlite3.h>

#include <cstring>

namespace reprise::storage {
namespace {

constexpr int kBusyMilliseconds = 2000;

// Throws unless `status` is a success. The statements are fixed, so any failure that is not the
// system's must come from a damaged file.
void check(sqlite3* handle, int status) {
  switch (status) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
      return;
    case SQLITE_BUSY:
      throw BusyIndex();
    case SQLITE_FULL:
      throw FullDisk();
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
    case SQLITE_PERM:
    case SQLITE_READONLY:
      throw Error::failed(std::string("cannot use the index: ") + sqlite3_errmsg(handle));
    default:
      throw DamagedIndex(sqlite3_errmsg(handle));
  }
}

}  // namespace

SqlRows::SqlRows(sqlite3_stmt* statement) : statement_(statement, sqlite3_reset) {}

bool SqlRows::next() {
  const int status = sqlite3_step(statement_.get());
  check(sqlite3_db_handle(statement_.get()), status);
  return status == SQLITE_ROW;
}

std::int64_t SqlRows::number(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

ByteView SqlRows::bytes(int column) const {
  const auto* data = static_cast<const std::byte*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

std::string SqlRows::text(int column) const {
  const ByteView value = bytes(column);
  return {reinterpret_cast<const char*>(value.data()), value.size()};
}

Key SqlRows::key(int column) const {
  const ByteView value = bytes(column);
  if (value.size() != sizeof(Key)) throw DamagedIndex("a key has the wrong size");
  Key key;
  std::memcpy(static_cast<void*>(&key), value.data(), sizeof key);
  return key;
}

Database::Database(const std::filesystem::path& file, bool writes)
    : handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  const int mode = writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const int status = sqlite3_open_v2(file.string().c_str(), &handle, mode, nullptr);
  handle_.reset(handle);
  check(handle, status);
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
}

void Database::run_script(const char* sql) {
  check(handle_.get(), sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

bool Database::is_read_only() const {
  return sqlite3_db_readonly(handle_.get(), "main") == 1;
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

sqlite3_stmt* Database::prepare(const char* sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) {
    return known->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  check(handle_.get(), sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr));
  statements_.try_emplace(sql, statement, sqlite3_finalize);
  return statement;
}

// A failure is ignored, because SQLite may already have rolled back by itself.
void Database::roll_back() {
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::bind(sqlite3_stmt* statement, int index, std::int64_t value) {
  sqlite3_bind_int64(statement, index, value);
}

void Database::bind(sqlite3_stmt* statement, int index, ByteView value) {
  sqlite3_bind_blob64(statement, index, value.data(), value.size(), SQLITE_TRANSIENT);
}

void Database::bind(sqlite3_stmt* statement, int index, Key value) {
  bind(statement, index, std::as_bytes(std::span(&value, 1)));
}

}  // namespace reprise::storage
