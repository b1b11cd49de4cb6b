#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace reprise {

// Lets any number of threads sleep on their sockets, at no cost in processor time, until one call
// wakes them all. It must outlive the waits.
class SocketWaiter {
 public:
  using Socket = std::intptr_t;
  enum class For : std::uint8_t { kReading, kWriting };

  SocketWaiter();  // throws an Error
  SocketWaiter(const SocketWaiter&) = delete;
  SocketWaiter& operator=(const SocketWaiter&) = delete;
  ~SocketWaiter();

  // Whether the socket became ready, or broke, before the deadline and before cancel().
  bool wait(Socket socket, For use, std::chrono::steady_clock::time_point deadline) const;

  // Ends every wait, now and from now on.
  void cancel();
  bool is_cancelled() const { return is_cancelled_; }

 private:
  // How long one call of poll() may take: 0 once the deadline has passed.
  static int milliseconds_until(std::chrono::steady_clock::time_point deadline);

  std::array<Socket, 2> ends_{};  // cancel() writes to the second, and the first stays readable
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace reprise
