// The parts of files.h that are specific to Windows.
#include "base/os/files.h"

#include <aclapi.h>
#include <ext/stdio_filebuf.h>
#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <tuple>
#include <vector>

#include "base/os/failure.h"
#include "base/os/windows/handle.h"

namespace reprise {
namespace {

using LocalMemory = std::unique_ptr<void, decltype(&LocalFree)>;

// The security identifier of this process's user. It is looked up once.
PSID own_sid() {
  static struct {
    TOKEN_USER token;
    BYTE sid[SECURITY_MAX_SID_SIZE];
  } user;
  DWORD size = 0;
  static const bool is_known =
      GetTokenInformation(GetCurrentProcessToken(), TokenUser, &user, sizeof user, &size);
  if (!is_known) throw Error::failed("cannot find out which user this is");
  return user.token.User.Sid;
}

// Renames with POSIX semantics, which can replace a file that is open. Only NTFS supports this, so
// false means that the caller should try the plain rename.
bool rename_as_posix(const std::filesystem::path& from, const std::filesystem::path& to) {
  const std::wstring name = std::filesystem::absolute(to).native();
  std::vector<std::byte> bytes(sizeof(FILE_RENAME_INFO) + (name.size() * sizeof(wchar_t)));
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  request->Flags = FILE_RENAME_FLAG_REPLACE_IF_EXISTS | FILE_RENAME_FLAG_POSIX_SEMANTICS;
  request->FileNameLength = name.size() * sizeof(wchar_t);
  std::ranges::copy(name, reinterpret_cast<wchar_t*>(&bytes[offsetof(FILE_RENAME_INFO, FileName)]));
  const UniqueHandle file = open_shared(from, DELETE);
  return file && SetFileInformationByHandle(file.get(), FileRenameInfoEx, request, bytes.size());
}

}  // namespace

// std::ifstream cannot open a file with FILE_SHARE_DELETE. So the file is opened natively, and its
// handle is given to the stream through an extension of libstdc++.
std::ifstream open_for_reading(const std::filesystem::path& path) {
  std::ifstream in;
  UniqueHandle file = open_shared(path, GENERIC_READ);
  if (!file) {
    errno = last_system_error().default_error_condition().value();
  } else if (const int descriptor = _open_osfhandle(reinterpret_cast<std::intptr_t>(file.get()),
                                                    _O_RDONLY | _O_BINARY | _O_NOINHERIT);
             descriptor >= 0) {
    std::ignore = file.release();  // the descriptor owns the handle from here on
    *in.rdbuf() = __gnu_cxx::stdio_filebuf<char>(descriptor, std::ios::in | std::ios::binary);
  }
  if (!in.is_open()) in.setstate(std::ios::failbit);
  return in;
}

void replace_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (!rename_as_posix(from, to)) std::filesystem::rename(from, to);
}

// Replaces the access list with one entry, which gives this user full access. What is later created
// in a folder inherits that entry. SE_DACL_PROTECTED keeps out the entries of the parent folder.
bool make_private(const std::filesystem::path& path, PathKind /*kind*/) {
  alignas(DWORD) std::array<BYTE, sizeof(ACL) + sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE>
      bytes{};
  auto* list = reinterpret_cast<PACL>(bytes.data());
  SECURITY_DESCRIPTOR rights{};
  return InitializeAcl(list, bytes.size(), ACL_REVISION) &&
         AddAccessAllowedAceEx(list, ACL_REVISION, OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE,
                               FILE_ALL_ACCESS, own_sid()) &&
         InitializeSecurityDescriptor(&rights, SECURITY_DESCRIPTOR_REVISION) &&
         SetSecurityDescriptorDacl(&rights, TRUE, list, FALSE) &&
         SetSecurityDescriptorControl(&rights, SE_DACL_PROTECTED, SE_DACL_PROTECTED) &&
         SetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, &rights);
}

// The system and the administrators may have access too, as root has on POSIX.
bool is_private(const std::filesystem::path& path) {
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                        &list, nullptr, &descriptor);
  const LocalMemory memory(descriptor, LocalFree);
  if (list == nullptr) return false;  // without an access list, everyone has access
  void* next = nullptr;
  for (DWORD i = 0; GetAce(list, i, &next); ++i) {
    auto* entry = static_cast<ACCESS_ALLOWED_ACE*>(next);
    if (entry->Header.AceType == ACCESS_DENIED_ACE_TYPE) continue;
    const PSID who = &entry->SidStart;
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE ||
        !(EqualSid(who, own_sid()) || IsWellKnownSid(who, WinLocalSystemSid) ||
          IsWellKnownSid(who, WinBuiltinAdministratorsSid))) {
      return false;
    }
  }
  return true;
}

}  // namespace reprise
