// Which user of this machine is at the other end of a TCP connection. Any thread may call these.
#pragma once

#include <optional>
#include <string>

namespace reprise {

struct Endpoint {
  std::string address;  // numeric. An IPv4 address is written as one, and not mapped into IPv6
  int port = 0;
};

// This process's user: a number on POSIX, and a security identifier on Windows.
std::string own_user();

// Whether user_at() works here. It does not on macOS, nor in some sandboxes.
bool can_tell_users();

// The user who holds the socket at `remote` that is connected to `local`. Empty if that socket is
// on another machine or has been closed, or if the system does not say.
std::optional<std::string> user_at(const Endpoint& remote, const Endpoint& local);

}  // namespace reprise
