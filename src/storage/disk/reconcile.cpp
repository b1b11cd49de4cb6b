#include "storage/disk/reconcile.h"

#include <chrono>
#include <fstream>
#include <map>
#include <set>

#include "storage/disk/folder_layout.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

// Returns the file's header, or nothing if the header is damaged, belongs to another name or gives
// another size than the file has. The payload is not read: its checksum is tested at each restore.
std::optional<Entry> intact_header(const fs::path& file, Key name) {
  try {
    std::ifstream in = open_entry(file);
    Entry entry = read_header(in);
    if (entry.name() == name && entry.header_bytes() + entry.payload_bytes == fs::file_size(file)) {
      return entry;
    }
  } catch (const BadEntry&) {  // NOLINT(bugprone-empty-catch): damage is what this looks for
  }
  return std::nullopt;
}

// Returns false if the file is damaged. The count of the day's writes was lost with the entry's
// row, so a file from the last 24 hours is counted again.
bool add_to_index(LockedIndex& locked_index, const fs::path& file, Key name, std::size_t bytes) {
  const std::optional<Entry> entry = intact_header(file, name);
  if (!entry) return false;
  const auto age = fs::file_time_type::clock::now() - fs::last_write_time(file);
  locked_index.use([&](Index& index) {
    index.insert(*entry, bytes);
    if (age < std::chrono::hours(24)) index.charge(bytes);
  });
  return true;
}

}  // namespace

std::vector<Key> reconcile(LockedIndex& locked_index, const fs::path& state_folder) {
  const auto all_rows = [&] { return locked_index.use([](Index& index) { return index.all(); }); };
  std::map<Key, std::size_t> file_bytes;
  for (const auto& [name, file] : list_entry_files(state_folder)) {
    file_bytes[name] = size_on_disk(fs::file_size(file));
  }

  // A file whose row has the right size is trusted without being opened.
  std::map<Key, std::size_t> unlisted = file_bytes;
  for (const IndexRow& row : all_rows()) {
    const auto file = unlisted.find(row.name);
    if (file != unlisted.end() && file->second == row.bytes) unlisted.erase(file);
  }
  std::vector<Key> unusable;
  for (const auto& [name, bytes] : unlisted) {
    if (add_to_index(locked_index, entry_file(state_folder, name), name, bytes)) continue;
    file_bytes.erase(name);
    unusable.push_back(name);
  }

  // Parents come before their children, so one pass finds every entry that is cut off from the
  // start of its path. The parent of a path's first span is zero.
  std::set<Key> reachable{Key{}};
  for (const IndexRow& row : all_rows()) {
    if (file_bytes.contains(row.name) && reachable.contains(row.parent)) {
      reachable.insert(row.name);
    } else {
      unusable.push_back(row.name);
    }
  }
  return unusable;
}

}  // namespace reprise::storage
