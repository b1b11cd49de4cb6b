// The parts of files.h that are specific to Linux and macOS.
#include "base/os/files.h"

#include <sys/stat.h>

#include <fstream>

namespace reprise {

std::ifstream open_for_reading(const std::filesystem::path& path) {
  return std::ifstream(path, std::ios::binary);
}

void replace_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::rename(from, to);
}

bool make_private(const std::filesystem::path& path, PathKind kind) {
  return chmod(path.c_str(), kind == PathKind::kFolder ? 0700 : 0600) == 0;
}

bool is_private(const std::filesystem::path& path) {
  using std::filesystem::perms;
  return (status(path).permissions() & ~perms::owner_all) == perms::none;
}

}  // namespace reprise
