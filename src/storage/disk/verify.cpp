#include "storage/disk/verify.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/os/failure.h"
#include "base/os/file_lock.h"
#include "storage/buffer_pool.h"
#include "storage/disk/folder_layout.h"
#include "storage/disk/index.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

using Files = std::map<Key, fs::path>;

// Opens an entry's file, and checks its header against the file's name and size. Leaves `in` at the
// start of the payload.
Entry open_whole(std::ifstream& in, const fs::path& file, Key name) {
  in.open(file, std::ios::binary);
  if (!in) throw errno_failure();
  Entry entry = read_header(in);
  if (entry.name() != name) throw Error::failed("it is not what its name says");
  const std::streampos payload = in.tellg();
  if (in.seekg(0, std::ios::end).tellg() - payload != std::streamoff(entry.payload_bytes)) {
    throw Error::failed("it has the wrong size");
  }
  in.seekg(payload);
  return entry;
}

// Calls `use` with each entry's header and stream, and returns the faults. A file that a server has
// evicted meanwhile is not a fault.
template <typename Use>
std::vector<FileFault> for_each_entry(const Files& files, Use use) {
  std::vector<FileFault> faults;
  for (const auto& [name, file] : files) {
    std::ifstream in;
    try {
      const Entry entry = open_whole(in, file, name);
      use(entry, in);
    } catch (const Error& error) {
      if (in.is_open() || fs::exists(file))
        faults.push_back({file.filename().string(), error.what()});
    }
  }
  return faults;
}

// Calls `use` for each row of a query. It opens the index read-only, because constructing an Index
// may create or change the file.
template <typename Use>
void for_each_row(const fs::path& file, const char* sql, Use use) {
  if (!fs::is_regular_file(file)) throw Error::failed(kMissing);
  Database database(file, /*writes=*/false);
  for (SqlRows rows = database.query(sql); rows.next();) use(rows);
}

// The model's name for each root. Some may be missing: an earlier release recorded none, and a
// damaged index has lost them.
std::map<Key, std::string> model_names(const fs::path& state_folder) {
  std::map<Key, std::string> names;
  try {
    for_each_row(state_folder / "index", "SELECT DISTINCT root, model FROM labels",
                 [&](const SqlRows& row) { names[row.key(0)] = row.text(1); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): they stay unnamed
  }
  return names;
}

std::vector<Key> names_in_index(const fs::path& file) {
  if (fs::is_regular_file(file)) check_index(file);
  std::vector<Key> names;
  for_each_row(file, "SELECT name FROM entries",
               [&](const SqlRows& row) { names.push_back(row.key(0)); });
  return names;
}

// Returns the entries' files, and adds a fault for each entry that the index lists without a file.
// The two agree only while no server is changing the folder, so this takes the folder's lock. If
// the lock cannot be opened, it is missing or on a read-only disk, and no server is making changes.
Files files_against_index(const fs::path& state_folder, std::vector<FileFault>& faults) {
  std::optional<FileLock> change_lock;
  if (std::fstream(state_folder / "lock", std::ios::in | std::ios::out))
    change_lock.emplace(state_folder / "lock");
  Files files = entry_files(state_folder.parent_path());
  if (files.empty() && !fs::exists(state_folder / "index")) return files;
  try {
    for (const Key name : names_in_index(state_folder / "index")) {
      if (!files.contains(name)) faults.push_back({name.hex() + ".entry", kMissing});
    }
  } catch (const Error& error) {
    faults.push_back({"index", error.what()});
  }
  return files;
}

}  // namespace

Files entry_files(const fs::path& folder, const std::optional<std::string>& model) {
  const fs::path state_folder = state_folder_in(folder);
  if (!fs::exists(state_folder)) return {};
  Files files = list_entry_files(state_folder);
  if (!model) return files;
  std::map<Key, std::string> names = model_names(state_folder);
  Files own;
  for_each_entry(files, [&](const Entry& entry, std::istream&) {
    if (names[entry.root] == *model) own.insert(*files.find(entry.name()));
  });
  return own;
}

Inventory list_folder(const fs::path& folder) {
  const Files files = entry_files(folder);
  std::map<Key, std::string> names = model_names(state_folder_in(folder));
  std::map<Key, TreeSummary> trees;
  // `ends` maps each span's name and end to its root, and `continued` has the places where another
  // span hangs. A path ends at each end that is not continued.
  std::map<std::pair<Key, Position>, Key> ends;
  std::set<std::pair<Key, Position>> continued;
  const auto faults = for_each_entry(files, [&](const Entry& entry, std::istream&) {
    TreeSummary& tree =
        trees.try_emplace(entry.root, TreeSummary{entry.root, names[entry.root]}).first->second;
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
  const Files files = files_against_index(state_folder_in(folder), result.faults);
  BufferPool pool(512 * kMiB);
  const auto faults = for_each_entry(files, [&](const Entry& entry, std::istream& in) {
    result.checked.bytes += entry.header_bytes() + entry.payload_bytes;
    read_payload(in, entry, pool.allocate(entry.payload_bytes).bytes());
  });
  result.checked.entries = files.size();
  result.faults.insert(result.faults.end(), faults.begin(), faults.end());
  return result;
}

}  // namespace reprise::storage
