// Helpers for Windows handles, which the sources in this folder share.
#pragma once

#include <windows.h>

#include <filesystem>
#include <memory>

namespace reprise {

using UniqueHandle = std::unique_ptr<void, decltype(&CloseHandle)>;

// Takes ownership of a handle. Windows reports failure as either null or INVALID_HANDLE_VALUE, and
// both become null here.
inline UniqueHandle owned(HANDLE handle) {
  return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, CloseHandle};
}

// Opens a file or a folder. As on POSIX, others may still write, rename and delete it. Returns null
// on failure.
inline UniqueHandle open_shared(const std::filesystem::path& path, DWORD access,
                                DWORD creation = OPEN_EXISTING) {
  return owned(CreateFileW(path.c_str(), access,
                           FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                           creation, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

}  // namespace reprise
