// socket_waiter.h for Windows.
#include "base/os/socket_waiter.h"

#include "base/error.h"
#include "base/os/sockets.h"

namespace reprise {

// WSAPoll cannot wait on a pipe. So both ends are one UDP socket, which is connected to itself and
// therefore receives from nobody else.
SocketWaiter::SocketWaiter() {
  const NativeSocket own = open_socket(SOCK_DGRAM);
  const std::optional<sockaddr_in> address = bind_to_any_port(own, INADDR_LOOPBACK);
  if (!address ||
      connect(own, reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0) {
    close_socket(own);
    throw Error::failed("cannot open a socket on loopback");
  }
  ends_.fill(static_cast<Socket>(own));
}

SocketWaiter::~SocketWaiter() {
  close_socket(static_cast<SOCKET>(ends_[0]));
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
