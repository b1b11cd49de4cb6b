// Finds out which user of this machine is at the other end of a TCP connection. A server without
// API keys uses that to keep the caches of local users apart. Any thread may call these functions.
#pragma once

#include <optional>
#include <string>

namespace reprise {

// One end of a TCP connection.
struct Endpoint {
  std::string address;  // numeric; an IPv4 address must be plain, not mapped into IPv6
  int port = 0;
};

// What the system knows of the socket at the other end of a connection.
struct Peer {
  // Its owner. Empty if it is on another machine or has been closed, or if the system does not say.
  std::optional<std::string> user;
  // Whether it was on this machine, and its program has closed it.
  bool is_closed = false;
};

// The user who runs this process: a uid on POSIX, and a security identifier on Windows.
std::string own_user();

// Whether peer_at() works here. It does not on macOS, nor in some sandboxes.
bool can_tell_users();

// Looks up the socket at `remote` that is connected to `local`.
Peer peer_at(const Endpoint& remote, const Endpoint& local);

}  // namespace reprise
