#include "base/os/socket_waiter.h"

#include <winsock2.h>

#include "base/error.h"

namespace reprise {

// WSAPoll takes no pipe. Both ends are one UDP socket, which is connected to itself and so hears
// nobody else.
SocketWaiter::SocketWaiter() {
  WSADATA sockets{};
  WSAStartup(MAKEWORD(2, 2), &sockets);
  const SOCKET own = socket(AF_INET, SOCK_DGRAM, 0);
  sockaddr_in address{.sin_family = AF_INET};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* any = reinterpret_cast<sockaddr*>(&address);
  int size = sizeof address;
  if (bind(own, any, size) != 0 || getsockname(own, any, &size) != 0 ||
      connect(own, any, size) != 0) {
    closesocket(own);
    throw Error::failed("cannot open a socket on loopback");
  }
  ends_.fill(static_cast<Socket>(own));
}

SocketWaiter::~SocketWaiter() {
  closesocket(static_cast<SOCKET>(ends_[0]));
}

bool SocketWaiter::wait(Socket socket, For use,
                        std::chrono::steady_clock::time_point deadline) const {
  const auto events = static_cast<SHORT>(use == For::kReading ? POLLIN : POLLOUT);
  std::array watched{WSAPOLLFD{.fd = static_cast<SOCKET>(socket), .events = events},
                     WSAPOLLFD{.fd = static_cast<SOCKET>(ends_[0]), .events = POLLIN}};
  while (const int timeout = milliseconds_until(deadline)) {
    const int ready = WSAPoll(watched.data(), watched.size(), timeout);
    if (ready != 0) return ready > 0 && !is_cancelled_;
  }
  return false;
}

void SocketWaiter::cancel() {
  if (!is_cancelled_.exchange(true)) send(static_cast<SOCKET>(ends_[1]), "", 1, 0);
}

}  // namespace reprise
