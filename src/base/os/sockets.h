// The little that differs between POSIX sockets and Winsock, so that the sources in this folder can
// share code. It includes system headers, so do not include it outside base/os.
#pragma once

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <cstdint>
#include <optional>

namespace reprise {

#ifdef _WIN32
using NativeSocket = SOCKET;
#else
using NativeSocket = int;
#endif

// Opens an IPv4 socket. `type` is as for socket(2). After a failure the result is an invalid
// socket, on which every later call fails.
NativeSocket open_socket(int type);
void close_socket(NativeSocket handle);

// Binds the socket to a port that the system chooses, on `host`, such as INADDR_LOOPBACK. Returns
// the address that the socket got, or nothing if binding failed.
std::optional<sockaddr_in> bind_to_any_port(NativeSocket handle, std::uint32_t host);

}  // namespace reprise
