#include "base/os/file_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace reprise {
namespace {

const char* truncation_message = nullptr;

void on_bus_error(int /*signal*/) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, truncation_message, std::strlen(truncation_message));
  _exit(1);
}

bool is_same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

}  // namespace

FileWatch::FileWatch(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw Error::failed("cannot open " + path_.string());
  fstat(descriptor_, &last_);
}

FileWatch::~FileWatch() {
  close(descriptor_);
}

bool FileWatch::is_at_path(const struct stat& now) const {
  struct stat named{};
  return stat(path_.c_str(), &named) == 0 && named.st_ino == now.st_ino;
}

// A writer can set the modification time back, but not the time of the last change of any kind. So
// that counts too, unless a new name, link or permission explains it.
bool FileWatch::has_changed() const {
  const std::scoped_lock lock(mutex_);
  struct stat now{};
  if (has_changed_ || fstat(descriptor_, &now) != 0) return has_changed_;
  const auto is_explained = [&] {
    return now.st_nlink != last_.st_nlink || now.st_mode != last_.st_mode ||
           now.st_uid != last_.st_uid || now.st_gid != last_.st_gid || !is_at_path(now);
  };
  has_changed_ = now.st_size != last_.st_size || !is_same_time(now.st_mtim, last_.st_mtim) ||
                 (!is_same_time(now.st_ctim, last_.st_ctim) && !is_explained());
  last_ = now;
  return has_changed_;
}

void exit_on_truncated_file(const char* message) {
  truncation_message = message;
  std::signal(SIGBUS, on_bus_error);
}

}  // namespace reprise
