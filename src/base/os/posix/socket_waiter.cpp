// socket_waiter.h for Linux and macOS. Each wait polls its socket together with a pipe, to which
// cancel() writes.
#include "base/os/socket_waiter.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/os/failure.h"

namespace reprise {

SocketWaiter::SocketWaiter() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw system_failure("cannot make a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  ends_ = {ends[0], ends[1]};
}

SocketWaiter::~SocketWaiter() {
  for (const Socket end : ends_) close(static_cast<int>(end));
}

bool SocketWaiter::wait(Socket socket, For use,
                        std::chrono::steady_clock::time_point deadline) const {
  const auto events = static_cast<short>(use == For::kReading ? POLLIN : POLLOUT);
  std::array watched{pollfd{.fd = static_cast<int>(socket), .events = events},
                     pollfd{.fd = static_cast<int>(ends_[0]), .events = POLLIN}};
  while (const int timeout = milliseconds_until(deadline)) {
    const int ready = poll(watched.data(), watched.size(), timeout);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return ready > 0 && !is_cancelled_;
  }
  return false;
}

void SocketWaiter::cancel() {
  if (is_cancelled_.exchange(true)) return;
  [[maybe_unused]] const ssize_t written = write(static_cast<int>(ends_[1]), "", 1);
}

}  // namespace reprise
