#include "base/os/sockets.h"

#ifndef _WIN32
#include <unistd.h>
#endif

#include "base/error.h"
#include "base/os/system.h"

namespace reprise {

NativeSocket open_socket(int type) {
#ifdef _WIN32
  WSADATA winsock{};
  WSAStartup(MAKEWORD(2, 2), &winsock);  // needed before the first socket, and harmless later
#endif
  return socket(AF_INET, type, 0);
}

void close_socket(NativeSocket handle) {
#ifdef _WIN32
  closesocket(handle);
#else
  close(handle);
#endif
}

std::optional<sockaddr_in> bind_to_any_port(NativeSocket handle, std::uint32_t host) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(host);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(handle, generic, size) != 0 || getsockname(handle, generic, &size) != 0) {
    return std::nullopt;
  }
  return address;
}

int free_port() {
  const NativeSocket probe = open_socket(SOCK_STREAM);
  const std::optional<sockaddr_in> address = bind_to_any_port(probe, INADDR_ANY);
  close_socket(probe);
  if (!address) throw Error::failed("cannot find a free port");
  return ntohs(address->sin_port);
}

}  // namespace reprise
