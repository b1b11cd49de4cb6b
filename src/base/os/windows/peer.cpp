// peer.h for Windows. The system's table of TCP connections names the process that owns a socket,
// and that process's token names the user.
#include "base/os/peer.h"

// clang-format off: each of these needs those before it
#include <winsock2.h>
#include <ws2tcpip.h>
#include <iphlpapi.h>
#include <sddl.h>
// clang-format on

#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "base/os/windows/handle.h"

namespace reprise {
namespace {

// Returns nothing if Windows refuses: only an administrator may ask about another user's process.
std::optional<std::string> user_of_process(DWORD id) {
  const UniqueHandle process = owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, id));
  HANDLE opened = nullptr;
  if (!process || !OpenProcessToken(process.get(), TOKEN_QUERY, &opened)) return std::nullopt;
  const UniqueHandle token = owned(opened);
  struct {
    TOKEN_USER head;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> identifier;
  } user{};
  DWORD bytes = 0;
  char* text = nullptr;
  if (!GetTokenInformation(token.get(), TokenUser, &user, sizeof user, &bytes) ||
      !ConvertSidToStringSidA(user.head.User.Sid, &text)) {
    return std::nullopt;
  }
  std::string name = text;
  LocalFree(text);
  return name;
}

// The system's table of TCP connections, or empty on failure. The table may grow between two calls,
// so this retries with a larger buffer until it fits.
std::vector<std::byte> tcp_table(int family) {
  std::vector<std::byte> table;
  DWORD bytes = 0;
  DWORD result = ERROR_INSUFFICIENT_BUFFER;
  while (result == ERROR_INSUFFICIENT_BUFFER) {
    table.resize(bytes = 2 * bytes + 4096);
    result = GetExtendedTcpTable(table.data(), &bytes, /*sorted*/ FALSE, family,
                                 TCP_TABLE_OWNER_PID_CONNECTIONS, 0);
  }
  return result == NO_ERROR ? table : std::vector<std::byte>();
}

// Whether an address and a port from the table, both in network byte order, are this endpoint's.
bool is_endpoint(const Endpoint& endpoint, int family, const void* address, DWORD port) {
  in6_addr wanted{};
  return ntohs(static_cast<u_short>(port)) == endpoint.port &&
         inet_pton(family, endpoint.address.c_str(), &wanted) == 1 &&
         std::memcmp(address, &wanted, family == AF_INET ? sizeof(in_addr) : sizeof wanted) == 0;
}

// The row that is sought is the client's socket, so its local end is our `remote`.
// `from` and `to` point to the members of a row that hold its local and remote address. Only an
// established connection has a user: a closed socket's process may be gone, and its id given to
// another.
template <typename Table>
Peer peer_in_table(int family, auto from, auto to, const Endpoint& remote, const Endpoint& local) {
  const std::vector<std::byte> bytes = tcp_table(family);
  if (bytes.empty()) return {};
  const auto* table = reinterpret_cast<const Table*>(bytes.data());
  for (const auto& row : std::span(&table->table[0], table->dwNumEntries)) {
    if (is_endpoint(remote, family, &(row.*from), row.dwLocalPort) &&
        is_endpoint(local, family, &(row.*to), row.dwRemotePort)) {
      if (row.dwState != MIB_TCP_STATE_ESTAB) return {.is_closed = true};
      return {.user = user_of_process(row.dwOwningPid)};
    }
  }
  return {};
}

}  // namespace

std::string own_user() {
  return user_of_process(GetCurrentProcessId()).value_or("");
}

bool can_tell_users() {
  return !own_user().empty() && !tcp_table(AF_INET).empty();
}

Peer peer_at(const Endpoint& remote, const Endpoint& local) {
  if (remote.address.find(':') == std::string::npos) {
    return peer_in_table<MIB_TCPTABLE_OWNER_PID>(AF_INET, &MIB_TCPROW_OWNER_PID::dwLocalAddr,
                                                 &MIB_TCPROW_OWNER_PID::dwRemoteAddr, remote,
                                                 local);
  }
  return peer_in_table<MIB_TCP6TABLE_OWNER_PID>(AF_INET6, &MIB_TCP6ROW_OWNER_PID::ucLocalAddr,
                                                &MIB_TCP6ROW_OWNER_PID::ucRemoteAddr, remote,
                                                local);
}

}  // namespace reprise
