#include "storage/response_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "base/os/files.h"
#include "storage/disk/database.h"
#include "storage/disk/folder_layout.h"

namespace reprise::storage {
namespace {

// What a row and its indexes are counted as, in addition to the row's text.
constexpr std::size_t kResponseRowBytes = 256;

// An item's name is the hash of its text and of its parent's name, and a first item's parent is the
// scope. So the items form a tree, in which a response is the path to its `last` item. A name also
// serves as the item's checksum. A response's rowid gives the order of use. `tenants` has the total
// bytes of each tenant's rows.
constexpr const char* kResponseSchema = R"sql(
  PRAGMA page_size = 1024;
  PRAGMA auto_vacuum = FULL;
  BEGIN IMMEDIATE;
  CREATE TABLE IF NOT EXISTS items (name BLOB UNIQUE, parent, id, tenant, bytes, text);
  CREATE INDEX IF NOT EXISTS items_by_parent ON items (parent);
  CREATE INDEX IF NOT EXISTS items_by_id ON items (id);
  CREATE TABLE IF NOT EXISTS responses (
    name BLOB UNIQUE, last, conversation, model, tenant, bytes, sum, text);
  CREATE INDEX IF NOT EXISTS responses_by_last ON responses (last);
  CREATE INDEX IF NOT EXISTS responses_by_tenant ON responses (tenant);
  CREATE TABLE IF NOT EXISTS tenants (tenant BLOB PRIMARY KEY, bytes) WITHOUT ROWID;
  COMMIT;
)sql";

bool has_response_tables(Database& database) {
  return database.number("SELECT count(*) FROM sqlite_master") > 0;
}

Key scoped_id(Scope scope, const std::string& id) {
  return combine(scope, hash(id));
}

Key item_name(Key parent, const std::string& text) {
  return combine(parent, hash(text));
}

std::int64_t row_bytes(const std::string& text) {
  return static_cast<std::int64_t>(text.size() + kResponseRowBytes);
}

void charge_tenant(Database& database, Key tenant, std::int64_t bytes) {
  database.run("INSERT INTO tenants VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2",
               tenant, bytes);
}

// Runs a DELETE statement for the row `name`, and subtracts the row's bytes from its tenant. `sql`
// must return the item that the row hung from, its tenant and its bytes. Returns that item, or
// nothing if no row was deleted.
std::optional<Key> delete_charged_row(Database& database, const char* sql, Key name) {
  SqlRows row = database.query(sql, name);
  if (!row.next()) return std::nullopt;
  const Key parent = row.key(0);
  const Key tenant = row.key(1);
  const std::int64_t bytes = row.number(2);
  row.next();  // steps to the end, which completes the statement
  charge_tenant(database, tenant, -bytes);
  return parent;
}

// Deletes a response, and then its items from the last one backwards, until one is still needed.
void delete_response(Database& database, Key name) {
  std::optional<Key> item = delete_charged_row(
      database, "DELETE FROM responses WHERE name = ? RETURNING last, tenant, bytes", name);
  while (item) {
    item = delete_charged_row(database,
                              "DELETE FROM items WHERE name = ?1 "
                              "AND NOT EXISTS (SELECT 1 FROM items WHERE parent = ?1) "
                              "AND NOT EXISTS (SELECT 1 FROM responses WHERE last = ?1) "
                              "RETURNING parent, tenant, bytes",
                              *item);
  }
}

std::vector<Key> keys_in(SqlRows rows) {
  std::vector<Key> keys;
  while (rows.next()) keys.push_back(rows.key(0));
  return keys;
}

// Until the total is within `limit`, deletes the oldest response of the largest tenant. The
// response `spared` is never deleted.
void evict_responses(Database& database, std::size_t limit, Key spared) {
  while (std::cmp_greater(database.number("SELECT sum(bytes) FROM tenants"), limit)) {
    const std::vector<Key> oldest = keys_in(
        database.query("SELECT name FROM responses WHERE name != ?1 AND tenant = ("
                       "  SELECT tenant FROM tenants WHERE EXISTS ("
                       "    SELECT 1 FROM responses WHERE tenant = tenants.tenant AND name != ?1)"
                       "  ORDER BY bytes DESC LIMIT 1) "
                       "ORDER BY rowid LIMIT 1",
                       spared));
    if (oldest.empty()) throw DamagedIndex("the sizes of responses do not add up");
    delete_response(database, oldest.front());
  }
}

void insert_response(Database& database, const ResponseStore::Label& label,
                     const StoredResponse& response, Key model, std::size_t limit) {
  const auto [scope, tenant] = label.owner;
  std::vector<Key> path{scope};
  for (const StoredItem& item : response.items) path.push_back(item_name(path.back(), item.text));
  const Key name = scoped_id(scope, label.id);
  database.transaction([&] {
    std::int64_t bytes = row_bytes(response.text);
    // Insert the items from the last one backwards. If an item is stored, all before it are too.
    for (std::size_t i = response.items.size(); i > 0; --i) {
      if (database.number("SELECT 1 FROM items WHERE name = ?", path[i]) != 0) break;
      const StoredItem& item = response.items[i - 1];
      database.run("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)", path[i], path[i - 1],
                   scoped_id(scope, item.id), tenant, row_bytes(item.text),
                   std::as_bytes(std::span(item.text)));
      bytes += row_bytes(item.text);
    }
    database.run(
        "UPDATE responses SET rowid = (SELECT max(rowid) + 1 FROM responses) WHERE name = ?",
        scoped_id(scope, label.previous));
    database.run("INSERT INTO responses VALUES (?, ?, ?, ?, ?, ?, ?, ?)", name, path.back(),
                 combine(scope, label.conversation), model, tenant, row_bytes(response.text),
                 item_name(path.back(), response.text), std::as_bytes(std::span(response.text)));
    charge_tenant(database, tenant, bytes);
    evict_responses(database, limit, name);
  });
}

// Runs `sql`, which must select an item's name, parent and text. Returns the parent and the text,
// after checking them against the name.
std::optional<std::pair<Key, std::string>> select_item(Database& database, const char* sql,
                                                       Key key) {
  SqlRows row = database.query(sql, key);
  if (!row.next()) return std::nullopt;
  std::pair item(row.key(1), row.text(2));
  if (row.key(0) != item_name(item.first, item.second)) throw DamagedIndex("an item has changed");
  return item;
}

std::optional<StoredResponse> select_response(Database& database, Scope scope, Key name) {
  // While this query is open, SQLite's read lock keeps other processes from deleting the items.
  SqlRows row = database.query("SELECT last, sum, text FROM responses WHERE name = ?", name);
  if (!row.next()) return std::nullopt;
  StoredResponse response{.text = row.text(2)};
  if (row.key(1) != item_name(row.key(0), response.text))
    throw DamagedIndex("a response has changed");
  for (Key next = row.key(0); next != scope;) {
    auto item = select_item(database, "SELECT name, parent, text FROM items WHERE name = ?", next);
    if (!item) throw DamagedIndex("an item is missing");
    next = item->first;
    response.items.push_back({.text = std::move(item->second)});
  }
  std::ranges::reverse(response.items);
  return response;
}

}  // namespace

ResponseStore::ResponseStore(Options options) : options_(std::move(options)) {
  if (!options_.folder.empty()) file_ = state_folder_in(options_.folder) / "responses";
}

ResponseStore::~ResponseStore() = default;

// Calls `work` with the database in memory. Unless that returns true, calls it with the file's too.
template <typename Work>
void ResponseStore::read(const Work& work) {
  const std::scoped_lock lock(mutex_);
  if (memory_ && work(*memory_)) return;
  try {
    if (file_.empty() || !std::filesystem::exists(file_)) return;
    Database database(file_);
    if (has_response_tables(database)) work(database);
  } catch (const std::exception& error) {
    spdlog::warn("cannot read {}: {}", file_.string(), error.what());
  }
}

// Opens or creates the file, and calls `work` with it. `journal` is the pragma that sets the
// journal mode. If the file is damaged, it is replaced with an empty one and `work` runs again.
template <typename Work>
void ResponseStore::write_file(const char* journal, const Work& work) {
  const auto attempt = [&] {
    Database database(file_);
    database.run_script("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON");
    database.run_script(journal);
    if (!has_response_tables(database)) {
      make_private(file_);
      database.run_script(kResponseSchema);
    }
    work(database);
  };
  try {
    attempt();
  } catch (const DamagedIndex& error) {
    spdlog::warn("the responses in {} are lost: {}", file_.string(), error.what());
    std::filesystem::remove(file_.string() + "-journal");
    std::filesystem::remove(file_);
    attempt();
  }
}

// Deletes the responses whose names `query` selects, and returns whether there were any. The
// journal stays in memory, so that deleting needs no room on the disk.
template <typename... Values>
bool ResponseStore::remove_all(const char* query, const Values&... values) {
  bool found = false;
  const auto work = [&](Database& database) {
    const std::vector<Key> names = keys_in(database.query(query, values...));
    if (names.empty()) return;
    database.transaction([&] {
      for (const Key name : names) delete_response(database, name);
    });
    found = true;
  };
  const std::scoped_lock lock(mutex_);
  if (memory_) work(*memory_);
  try {
    if (!file_.empty() && std::filesystem::exists(file_))
      write_file(Database::kJournalInMemory, work);
  } catch (const std::exception& error) {
    throw Error::failed("cannot delete from " + file_.string() + ": " + error.what());
  }
  return found;
}

bool ResponseStore::put(const Label& label, const StoredResponse& response) {
  std::int64_t bytes = row_bytes(response.text);
  for (const StoredItem& item : response.items) bytes += row_bytes(item.text);
  const Key model = hash(options_.model);
  const std::scoped_lock lock(mutex_);
  try {
    if (!file_.empty() && std::cmp_less_equal(bytes, options_.disk_bytes)) {
      write_file(Database::kJournalOnDisk, [&](Database& database) {
        insert_response(database, label, response, model, options_.disk_bytes);
      });
      is_failing_ = false;
      return true;
    }
  } catch (const std::exception& error) {
    if (!std::exchange(is_failing_, true))
      spdlog::warn("responses are kept in memory, not in {}: {}", file_.string(), error.what());
  }
  if (std::cmp_greater(bytes, options_.memory_bytes)) return false;
  if (!memory_) {
    auto database = std::make_unique<Database>(":memory:");
    database->run_script(kResponseSchema);
    memory_ = std::move(database);
  }
  insert_response(*memory_, label, response, model, options_.memory_bytes);
  return true;
}

std::optional<StoredResponse> ResponseStore::get(Scope scope, const std::string& id) {
  std::optional<StoredResponse> response;
  read([&](Database& database) {
    response = select_response(database, scope, scoped_id(scope, id));
    return response.has_value();
  });
  return response;
}

std::map<std::string, std::string> ResponseStore::items(Scope scope,
                                                        const std::set<std::string>& ids) {
  std::map<std::string, std::string> found;
  read([&](Database& database) {
    for (const std::string& id : ids) {
      if (id.empty() || found.contains(id)) continue;
      auto item = select_item(
          database, "SELECT name, parent, text FROM items WHERE id = ? ORDER BY rowid DESC LIMIT 1",
          scoped_id(scope, id));
      if (item) found.emplace(id, std::move(item->second));
    }
    return found.size() == ids.size();
  });
  return found;
}

bool ResponseStore::remove(Scope scope, const std::string& id) {
  return remove_all("SELECT name FROM responses WHERE name = ?", scoped_id(scope, id));
}

void ResponseStore::erase(Scope scope, Key conversation) {
  remove_all("SELECT name FROM responses WHERE conversation = ?", combine(scope, conversation));
}

void ResponseStore::clear(const std::optional<std::string>& model) {
  if (model) {
    remove_all("SELECT name FROM responses WHERE model = ?", hash(*model));
  } else {
    remove_all("SELECT name FROM responses");
  }
}

void ResponseStore::forget() {
  const std::scoped_lock lock(mutex_);
  memory_.reset();
}

}  // namespace reprise::storage
