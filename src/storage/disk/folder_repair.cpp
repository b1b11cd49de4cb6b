// Opening a folder, and mending it.
#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/os/file_lock.h"
#include "base/os/files.h"
#include "base/stopwatch.h"
#include "storage/disk/folder.h"

namespace reprise::storage {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kMostByDefault = std::size_t{100} << 30U;

// Empty unless the file is the whole entry that its name says. The payload is checked when read.
std::optional<Entry> whole_entry(const fs::path& file, Key name) {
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

}  // namespace

// The files reveal prompts, so only their owner may look inside.
const fs::path& Folder::create() const {
  if (fs::is_directory(state_folder_)) return state_folder_;
  create_private_folder(options_.path);
  create_private_folder(state_folder_);
  return state_folder_;
}

void Folder::open() {
  create();
  open_index(/*must_write=*/false);
}

bool Folder::is_blank() const {
  if (!fs::is_directory(state_folder_)) return true;
  return std::ranges::none_of(fs::directory_iterator(state_folder_),
                              [](const fs::directory_entry& file) {
                                const fs::path name = file.path().filename();
                                return name != "lock" && name != "cleared" &&
                                       file.is_regular_file() && file.file_size() > 0;
                              });
}

void Folder::repair() {
  lock_for_change();
}

FileLock Folder::lock_for_change(bool repairs) {
  constexpr double kHurriedSeconds = 2;
  const Stopwatch watch;
  FileLock lock(create() / "lock", [&] {
    is_locked_out_ |= is_shutting_down_ && watch.seconds() > kHurriedSeconds;
    return !is_locked_out_;
  });
  if (repairs) open_index(/*must_write=*/true);
  if (repairs && needs_repair_) reconcile();
  return lock;
}

void Folder::rebuild() {
  const FileLock change_lock = lock_for_change(/*repairs=*/false);
  {
    const std::scoped_lock lock(mutex_);
    index_.reset();
  }
  delete_index(state_folder_ / "index");
  open_index(/*must_write=*/true);
  reconcile();
}

// Another server may have rebuilt the index since the last turn, or a person deleted it. A disk
// that was read-only may no longer be.
void Folder::open_index(bool must_write) {
  const std::scoped_lock lock(mutex_);
  if (!index_ || index_->has_moved() || budget_ == 0 || (must_write && index_->is_read_only())) {
    needs_repair_ = needs_check_ = true;
    index_.reset();
    index_.emplace(state_folder_ / "index");
    budget_ = options_.budget.value_or(0);
    bytes_ = index_->bytes();
  }
  if (options_.budget) return;
  // A disk that others fill up stops the cache's growth, and takes nothing from it. The index has
  // room to grow, or a start's own notes would evict a conversation.
  const std::size_t tenth =
      std::min((fs::space(state_folder_).available + bytes_) / 10, kMostByDefault);
  budget_ = std::max<std::size_t>(tenth, budget_ > 0 ? budget_.load() : bytes_ + (2 * kIndexSlack));
}

void Folder::reconcile() {
  fs::remove(state_folder_ / "incoming");
  if (needs_check_) {
    with_index([](Index& index) { index.upgrade(); });
    check_index(state_folder_ / "index");
    needs_check_ = false;
  }
  std::map<Key, std::size_t> files;
  for (const fs::directory_entry& file : fs::directory_iterator(state_folder_)) {
    const std::optional<Key> name = name_of(file.path());
    if (name && file.is_regular_file()) files[*name] = in_blocks(file.file_size());
  }
  std::map<Key, std::size_t> unlisted = files;
  for (const IndexRow& row : with_index([](Index& index) { return index.all(); })) {
    const auto file = unlisted.find(row.name);
    if (file != unlisted.end() && file->second == row.bytes) unlisted.erase(file);
  }

  std::vector<Key> lost;
  for (const auto& [name, bytes] : unlisted) {
    if (const std::optional<Entry> entry = whole_entry(file_of(name), name)) {
      // The day's writes were lost with the index. Those that are still here count again.
      const auto age = fs::file_time_type::clock::now() - fs::last_write_time(file_of(name));
      with_index([&](Index& index) {
        index.insert(*entry, bytes);
        if (age < std::chrono::hours(24)) index.charge(bytes);
      });
    } else {
      files.erase(name);
      lost.push_back(name);
    }
  }
  std::set<Key> reachable{Key{}};
  for (const IndexRow& row : with_index([](Index& index) { return index.all(); })) {
    if (files.contains(row.name) && reachable.contains(row.parent)) {
      reachable.insert(row.name);
    } else {
      lost.push_back(row.name);
    }
  }
  remove(lost);
  needs_repair_ = false;
  last_write_ = {};
  if (!lost.empty()) options_.on_fault("dropped entries whose files were damaged or missing");
  may_write(0);
  make_room(0, budget_);
}

}  // namespace reprise::storage
