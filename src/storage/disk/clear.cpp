#include "storage/disk/clear.h"

#include <cerrno>
#include <chrono>
#include <fstream>
#include <thread>
#include <utility>

#include "base/os/file_lock.h"
#include "storage/disk/clear_watch.h"
#include "storage/disk/folder_layout.h"
#include "storage/disk/index.h"

namespace reprise::storage {
namespace {

namespace fs = std::filesystem;

// Removes the rows of the deleted entries, and the notes. The index is changed in place, so that
// running servers see it. An index that cannot be changed is deleted instead, and the next server
// rebuilds it from the entries that are left.
void delete_rows(const fs::path& file, const std::optional<std::string>& model,
                 std::vector<Key> names) {
  if (!fs::exists(file)) return;
  try {
    Index index(file);
    index.upgrade();
    if (!model) {
      names.clear();
      for (const IndexRow& row : index.all()) names.push_back(row.name);
    }
    index.remove(names);
    index.clear_notes(model);
  } catch (const DamagedIndex&) {
    delete_index(file);
  } catch (const FullDisk&) {
    delete_index(file);
  }
}

// Files are deleted before their rows, as in Folder::remove, since a row without a file is only a
// miss.
void delete_stored(const fs::path& folder, const std::optional<std::string>& model,
                   Tally& removed) {
  const fs::path state_folder = state_folder_in(folder);
  const FileLock change_lock(state_folder / "lock", FileLock::kPrivate);
  std::vector<Key> names;
  for (const auto& [name, file] : entry_files(folder, model)) {
    ++removed.entries;
    removed.bytes += fs::file_size(file);
    fs::remove(file);
    names.push_back(name);
  }
  fs::remove(state_folder / "incoming");
  delete_rows(state_folder / "index", model, std::move(names));
}

// Writes the file that ClearWatch polls. Returns false on failure, and errno then says why.
bool tell_servers(const fs::path& state_folder, const std::optional<std::string>& model) {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  std::ofstream out(state_folder / "cleared");
  out << now << ' ' << model.value_or("") << '\n';
  out.close();
  return out.good();
}

}  // namespace

// The final deletion comes after the servers have been told and have had time to react. Otherwise
// they would write again what they have in RAM. On a full disk, an earlier deletion makes the room
// to tell them.
Tally clear_folder(const fs::path& folder, const std::optional<std::string>& model) try {
  const fs::path state_folder = state_folder_in(folder);
  Tally removed;
  if (!fs::exists(state_folder)) return removed;
  if (!tell_servers(state_folder, model)) {
    delete_stored(folder, model, removed);
    if (!tell_servers(state_folder, model)) {
      throw Error::failed("running servers cannot be told to empty their memory: " +
                          std::generic_category().message(errno));
    }
  }
  std::this_thread::sleep_for(5 * ClearWatch::kInterval);
  delete_stored(folder, model, removed);
  return removed;
} catch (const std::runtime_error& error) {
  throw Error::failed(std::string("the cache is not cleared: ") + error.what());
}

}  // namespace reprise::storage
