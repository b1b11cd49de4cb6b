#include "base/os/file_watch.h"

#include <utility>

#include "base/error.h"

namespace reprise {

FileWatch::FileWatch(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, OpenFile::Access::kRead) {
  const std::optional<FileStatus> first = file_.status();
  if (!first) throw Error::failed("cannot open " + path_.string());
  last_ = *first;
}

// A writer can set a file's modification time back, but not its change time. So a new change time
// counts too, unless a new name, link, owner or permission could explain it.
//
// Windows has a change time as well. But its status leaves out the rights, so a change of those can
// never be ruled out, and only the size and the modification time count there. Little is lost,
// because Windows refuses to copy over a mapped file.
bool FileWatch::has_changed() const {
  const std::scoped_lock lock(mutex_);
  const std::optional<FileStatus> now = file_.status();
  if (has_changed_ || !now) return has_changed_;
  const auto may_be_metadata_only = [&] {
    if (!now->links_and_rights || now->links_and_rights != last_.links_and_rights) return true;
    const std::optional<FileStatus> at_path = file_status(path_);
    return !at_path || at_path->number != now->number;  // the file was renamed or replaced
  };
  has_changed_ = now->size != last_.size || now->modified != last_.modified ||
                 (now->changed != last_.changed && !may_be_metadata_only());
  last_ = *now;
  return has_changed_;
}

}  // namespace reprise
