#pragma once

#include "base/system.h"
#include "store/folder.h"

namespace reprise::store {

// This server's turn to change the folder. It begins by opening the index, and by counting the
// files if that has not been done since.
class Folder::Turn {
 public:
  explicit Turn(Folder& folder, bool repairs = true) : lock_(made(folder) / "lock") {
    if (!repairs) return;
    folder.open_index();
    if (folder.needs_repair_) folder.reconcile();
  }

 private:
  // The files reveal prompts, so only their owner may look inside.
  static const std::filesystem::path& made(const Folder& folder) {
    namespace fs = std::filesystem;
    if (fs::is_directory(folder.home_)) return folder.home_;
    for (const fs::path& path : {folder.options_.path, folder.home_}) {
      if (fs::create_directories(path)) fs::permissions(path, fs::perms::owner_all);
    }
    return folder.home_;
  }

  FileLock lock_;
};

}  // namespace reprise::store
