#include "storage/disk/verify.h"

#include <sqlite3.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <system_error>

#include "base/system.h"
#include "storage/buffer_pool.h"
#include "storage/disk/folder.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

using Files = std::map<Key, fs::path>;

fs::path home_in(const fs::path& folder) {
  return folder / ("state-v" + std::to_string(kFormatVersion));
}

Files entry_files(const fs::path& home) {
  Files files;
  if (!fs::exists(home)) return files;
  for (const fs::directory_entry& file : fs::directory_iterator(home)) {
    const std::optional<Key> name = Folder::name_of(file.path());
    if (name && file.is_regular_file()) files[*name] = file.path();
  }
  return files;
}

// Leaves `in` at the payload, whose size it has checked against the file's.
Entry open_entry(std::ifstream& in, const fs::path& file, Key name) {
  in.open(file, std::ios::binary);
  if (!in) throw Error::failed(std::generic_category().message(errno));
  Entry entry = read_header(in);
  if (entry.name() != name) throw Error::failed("it is not what its name says");
  const std::streampos payload = in.tellg();
  if (in.seekg(0, std::ios::end).tellg() - payload != std::streamoff(entry.payload_bytes)) {
    throw Error::failed("it has the wrong size");
  }
  in.seekg(payload);
  return entry;
}

// Calls `use` for each entry, and returns what was wrong. One that is evicted meanwhile is no
// fault.
template <typename Use>
std::vector<FileFault> for_each_entry(const Files& files, Use use) {
  std::vector<FileFault> faults;
  for (const auto& [name, file] : files) {
    std::ifstream in;
    try {
      const Entry entry = open_entry(in, file, name);
      use(entry, in);
    } catch (const Error& error) {
      if (in.is_open() || fs::exists(file))
        faults.push_back({file.filename().string(), error.what()});
    }
  }
  return faults;
}

// An Index would write to its file, so this opens it for reading by itself.
std::vector<Key> names_in_index(const fs::path& file) {
  if (!fs::exists(file)) throw Error::failed(kMissing);
  sqlite3* handle = nullptr;
  sqlite3_open_v2(file.string().c_str(), &handle, SQLITE_OPEN_READONLY, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> database(handle, sqlite3_close);
  sqlite3_busy_timeout(handle, 2000);  // a server that is starting writes outside its turn
  const auto for_each_row = [&](const char* sql, auto use) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(handle, sql, -1, &prepared, nullptr) != SQLITE_OK) {
      throw Error::failed(sqlite3_errmsg(handle));
    }
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
    for (Rows rows(prepared); rows.next();) use(rows);
  };

  for_each_row("SELECT 1 FROM pragma_integrity_check WHERE integrity_check != 'ok'",
               [](const Rows&) { throw DamagedIndex("its pages are inconsistent"); });
  for_each_row("SELECT name, value, sum FROM notes", [](const Rows& note) {
    if (note.key(2) != combine(note.key(0), hash(note.bytes(1)))) {
      throw DamagedIndex("a note's checksum is wrong");
    }
  });
  std::vector<Key> names;
  for_each_row("SELECT name FROM entries", [&](const Rows& row) { names.push_back(row.key(0)); });
  return names;
}

// The files and the index agree only between servers' turns, so this takes one. A lock that cannot
// be opened is missing or on a read-only disk, and then no server is changing the folder.
Files files_against_index(const fs::path& home, std::vector<FileFault>& faults) {
  std::optional<FileLock> turn;
  if (std::fstream(home / "lock", std::ios::in | std::ios::out)) turn.emplace(home / "lock");
  Files files = entry_files(home);
  if (files.empty() && !fs::exists(home / "index")) return files;
  try {
    for (const Key name : names_in_index(home / "index")) {
      if (!files.contains(name)) faults.push_back({name.hex() + ".entry", kMissing});
    }
  } catch (const Error& error) {
    faults.push_back({"index", error.what()});
  }
  return files;
}

// In place, so that running servers see it. VACUUM leaves no trace of the tokens in the file.
void empty_index(const fs::path& home) {
  if (!fs::exists(home / "index")) return;
  try {
    Database(home / "index")
        .run_script(
            "PRAGMA journal_mode = TRUNCATE; DELETE FROM entries; DELETE FROM notes; VACUUM");
  } catch (const DamagedIndex&) {
    for (const char* file : {"index", "index-journal"}) fs::remove(home / file);
  }
}

}  // namespace

Inventory list_folder(const fs::path& folder) {
  const Files files = entry_files(home_in(folder));
  std::map<Key, TreeSummary> trees;
  std::map<std::pair<Key, Position>, Key> ends;  // of spans, with their roots
  std::set<std::pair<Key, Position>> continued;
  const auto faults = for_each_entry(files, [&](const Entry& entry, std::istream&) {
    TreeSummary& tree = trees.try_emplace(entry.root, TreeSummary{entry.root}).first->second;
    std::error_code evicted;
    tree.written = std::max(tree.written, fs::last_write_time(files.at(entry.name()), evicted));
    tree.bytes += entry.header_bytes() + entry.payload_bytes;
    ++(entry.is_checkpoint ? tree.checkpoints : tree.spans);
    if (entry.is_checkpoint) return;
    tree.tokens += entry.to() - entry.start;
    tree.longest = std::max(tree.longest, entry.to());
    ends[{entry.name(), entry.to()}] = entry.root;
    continued.emplace(entry.parent, entry.start);
  });
  for (const auto& [end, root] : ends) trees[root].paths += continued.contains(end) ? 0 : 1;

  Inventory inventory{.unreadable = faults.size()};
  for (const auto& [root, tree] : trees) inventory.trees.push_back(tree);
  std::ranges::sort(inventory.trees, std::greater(), &TreeSummary::written);
  return inventory;
}

Verification verify_folder(const fs::path& folder) {
  Verification result;
  const Files files = files_against_index(home_in(folder), result.faults);
  BufferPool pool(512 * kMiB);
  const auto faults = for_each_entry(files, [&](const Entry& entry, std::istream& in) {
    result.checked.bytes += entry.header_bytes() + entry.payload_bytes;
    read_payload(in, entry, pool.allocate(entry.payload_bytes).bytes());
  });
  result.checked.entries = files.size();
  result.faults.insert(result.faults.end(), faults.begin(), faults.end());
  return result;
}

// Files go before their rows, as in any removal.
Tally clear_folder(const fs::path& folder) {
  const fs::path home = home_in(folder);
  Tally removed;
  if (!fs::exists(home)) return removed;
  const FileLock turn(home / "lock");
  for (const auto& [name, file] : entry_files(home)) {
    ++removed.entries;
    removed.bytes += fs::file_size(file);
    fs::remove(file);
  }
  fs::remove(home / "incoming");
  empty_index(home);
  return removed;
}

}  // namespace reprise::storage
