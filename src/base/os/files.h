// File operations that std::filesystem lacks, or that it does differently on Windows. Any thread
// may call them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace reprise {

// A file's path, with a record of which version of the file was there at one moment.
struct StampedFile {
  std::filesystem::path path;
  // Made from the file's number, size, change time and path. It differs whenever the content may
  // have changed, even if the writer has set the modification time back.
  std::string stamp;
};

// Stamps the file as it is now. Throws an Error if there is no such file.
StampedFile stamped(const std::filesystem::path& path);

// Passes the file's content to `use`, `size` bytes at a time. Throws an Error if the file cannot be
// read.
void for_each_chunk(const std::filesystem::path& path, std::size_t size,
                    const std::function<void(std::string_view)>& use);

// Returns once the file's content would survive a power cut. Throws an Error on failure.
void sync_file(const std::filesystem::path& path);

// Opens a binary stream that does not stop others from deleting or replacing the file, as a plain
// std::ifstream would on Windows. If the stream has failed, errno says why.
std::ifstream open_for_reading(const std::filesystem::path& path);

// Renames `from` to `to` atomically, even while someone is reading `to`. Throws on failure.
void replace_file(const std::filesystem::path& from, const std::filesystem::path& to);

enum class PathKind : std::uint8_t { kFile, kFolder };

// Gives the current user access to a file or folder, and takes it from all other users. Returns
// false on failure, as on a file system that has no permissions.
bool make_private(const std::filesystem::path& path, PathKind kind = PathKind::kFile);
// Like make_private(), but a failure throws an Error that names the path.
void make_private_or_throw(const std::filesystem::path& path, PathKind kind = PathKind::kFile);
// Whether only the owner, and the system's administrators, have access.
bool is_private(const std::filesystem::path& path);

// Creates a folder that only the current user can open. A folder that already exists keeps its
// permissions. Throws if the folder cannot be created or made private.
void create_private_folder(const std::filesystem::path& path);

}  // namespace reprise
