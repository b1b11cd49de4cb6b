#include "storage/disk/clear.h"

#include <thread>

#include "base/os/file_lock.h"
#include "storage/disk/folder.h"

namespace reprise::storage {
namespace {

namespace fs = std::filesystem;

// In place, so that running servers see it. VACUUM leaves no trace of the tokens in the file.
void delete_rows(const fs::path& home, const std::optional<std::vector<Key>>& names) {
  if (!fs::exists(home / "index")) return;
  try {
    Index index(home / "index");
    std::vector<Key> all;
    for (const Row& row : index.all()) all.push_back(row.name);
    index.remove(names.value_or(all));
    Database(home / "index")
        .run_script("PRAGMA journal_mode = TRUNCATE; DELETE FROM notes; VACUUM");
  } catch (const DamagedIndex&) {
    for (const char* file : {"index", "index-journal"}) fs::remove(home / file);
  }
}

}  // namespace

// The servers are told first, or they would write again what they have in RAM. Files go before
// their rows, as in any removal.
Tally clear_folder(const fs::path& folder, const std::optional<std::string>& model) {
  const fs::path home = home_in(folder);
  Tally removed;
  if (!fs::exists(home)) return removed;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  std::ofstream(home / "cleared") << now << ' ' << model.value_or("") << '\n';
  std::this_thread::sleep_for(5 * ClearWatch::kInterval);

  const FileLock turn(home / "lock");
  std::vector<Key> names;
  for (const auto& [name, file] : entry_files(folder, model)) {
    ++removed.entries;
    removed.bytes += fs::file_size(file);
    fs::remove(file);
    names.push_back(name);
  }
  fs::remove(home / "incoming");
  delete_rows(home, model ? std::optional(names) : std::nullopt);
  return removed;
}

ClearWatch::ClearWatch(const fs::path& folder, std::string model)
    : file_(home_in(folder) / "cleared"), model_(std::move(model)) {
  take();
}

bool ClearWatch::take() {
  std::string line;
  if (!std::getline(std::ifstream(file_), line) || std::exchange(last_, line) == line) return false;
  const std::string named = line.substr(line.find(' ') + 1);
  return named.empty() || named == model_;
}

}  // namespace reprise::storage
