#include "base/os/files.h"

#include <format>
#include <fstream>

#include "base/os/failure.h"
#include "base/os/open_file.h"

namespace reprise {

StampedFile stamped(const std::filesystem::path& path) {
  const std::optional<FileStatus> file = file_status(path);
  if (!file) throw system_failure("cannot read " + path.string());
  return {path, std::format("{} {} {}.{} {}", file->number, file->size, file->changed.first,
                            file->changed.second, std::filesystem::absolute(path).string())};
}

void for_each_chunk(const std::filesystem::path& path, std::size_t size,
                    const std::function<void(std::string_view)>& use) {
  std::ifstream in(path, std::ios::binary);
  std::string chunk(size, '\0');
  while (in.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    use(std::string_view(chunk).substr(0, in.gcount()));
  }
  if (!in.eof() || in.bad()) throw Error::failed("cannot read " + path.string());
}

void sync_file(const std::filesystem::path& path) {
  const OpenFile file(path, OpenFile::Access::kWrite);
  if (!file || !file.sync()) throw system_failure("cannot sync " + path.string());
}

void make_private_or_throw(const std::filesystem::path& path, PathKind kind) {
  if (!make_private(path, kind)) {
    throw system_failure("cannot keep other users out of " + path.string());
  }
}

void create_private_folder(const std::filesystem::path& path) {
  if (create_directories(path)) make_private_or_throw(path, PathKind::kFolder);
}

}  // namespace reprise
