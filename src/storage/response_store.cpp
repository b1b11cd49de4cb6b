#include "storage/response_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "base/os/files.h"
#include "storage/disk/folder_layout.h"
#include "storage/disk/sqlite.h"

namespace reprise::storage {
namespace {

constexpr std::size_t kResponseRowBytes = 256;  // beside a row's text, with its indexes

// An item's name is the hash of its text and its parent's name, so the items form a tree, and a
// response is the path to its `last` item. A response's rowid gives the order of use.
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

// Deletes the row that `sql` names, and returns the item that it hung from. `sql` returns that, the
// row's tenant and its bytes.
std::optional<Key> delete_charged_row(Database& database, const char* sql, Key name) {
  SqlRows row = database.query(sql, name);
  if (!row.next()) return std::nullopt;
  const Key parent = row.key(0);
  const Key tenant = row.key(1);
  const std::int64_t bytes = row.number(2);
  row.next();  // which ends the statement
  charge_tenant(database, tenant, -bytes);
  return parent;
}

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

// `sql` gives an item's name, parent and text. Returns the last two.
std::optional<std::pair<Key, std::string>> select_item(Database& database, const char* sql,
                                                       Key key) {
  SqlRows row = database.query(sql, key);
  if (!row.next()) return std::nullopt;
  std::pair item(row.key(1), row.text(2));
  if (row.key(0) != item_name(item.first, item.second)) throw DamagedIndex("an item has changed");
  return item;
}

std::optional<StoredResponse> select_response(Database& database, Scope scope, Key name) {
  // While this row is open, no other process can delete the items.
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

// Calls `work` with the memory's database, and then with the file's unless it has returned true.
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

// A damaged file is replaced with an empty one.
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

// `query` gives their names. Returns whether there were any.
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
