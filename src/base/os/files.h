// What std::filesystem lacks, or does differently on Windows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace reprise {

// A file as it was at one moment.
struct StampedFile {
  std::filesystem::path path;
  std::string stamp;  // changes whenever the content may have, even if its times are set back
};

// Throws an Error if there is no such file.
StampedFile stamped(const std::filesystem::path& path);

// Gives `use` the file's content, `size` bytes at a time. Throws an Error if it cannot be read.
void for_each_chunk(const std::filesystem::path& path, std::size_t size,
                    const std::function<void(std::string_view)>& use);

// Returns when the file's content would survive a power cut. Throws an Error if it cannot.
void sync_file(const std::filesystem::path& path);

// A binary stream that does not stop others from deleting or replacing the file. If it has failed,
// errno says why.
std::ifstream open_for_reading(const std::filesystem::path& path);

// Renames `from` to `to` in one step, also while `to` is being read. Throws if it cannot.
void replace_file(const std::filesystem::path& from, const std::filesystem::path& to);

enum class PathKind : std::uint8_t { kFile, kFolder };

// Lets only this user at a file or folder. False if it cannot, as on a file system without rights.
bool make_private(const std::filesystem::path& path, PathKind kind = PathKind::kFile);
void make_private_or_throw(const std::filesystem::path& path, PathKind kind = PathKind::kFile);
bool is_private(const std::filesystem::path& path);

// Leaves a folder that exists as it is. Throws if it cannot be created, or made private.
void create_private_folder(const std::filesystem::path& path);

// A new folder among the temporary files, for this user alone. It is removed with all that it
// holds.
class TemporaryFolder {
 public:
  TemporaryFolder();  // throws an Error
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace reprise
