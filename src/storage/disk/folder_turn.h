#pragma once

#include "base/system.h"
#include "storage/disk/folder.h"

namespace reprise::storage {

// This server's turn to change the folder. It begins by opening the index, and by counting the
// files if that has not been done since.
class Folder::Turn {
 public:
  explicit Turn(Folder& folder, bool repairs = true) : lock_(folder.create() / "lock") {
    if (!repairs) return;
    folder.open_index();
    if (folder.needs_repair_) folder.reconcile();
  }

 private:
  FileLock lock_;
};

}  // namespace reprise::storage
