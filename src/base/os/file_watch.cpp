#include "base/os/file_watch.h"

#include <utility>

#include "base/error.h"
#include "base/os/system.h"

namespace reprise {

FileWatch::FileWatch(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, OpenFile::Access::kRead) {
  const std::optional<FileStatus> first = file_.status();
  if (!first) throw Error::failed("cannot open " + path_.string());
  last_ = *first;
}

// A writer can set the modification time back, but not the time of the last change of any kind. So
// that counts too, unless a new name, link or permission explains it. Windows does not say whether
// rights have changed, and refuses to copy over a mapped file.
bool FileWatch::has_changed() const {
  const std::scoped_lock lock(mutex_);
  const std::optional<FileStatus> now = file_.status();
  if (has_changed_ || !now) return has_changed_;
  const auto is_explained = [this](const FileStatus& file) {
    const std::optional<FileStatus> named = file_status(path_);
    return file.attributes != last_.attributes || !named || named->number != file.number;
  };
  has_changed_ = now->size != last_.size || now->modified != last_.modified ||
                 (!kIsWindows && now->changed != last_.changed && !is_explained(*now));
  last_ = *now;
  return has_changed_;
}

}  // namespace reprise
