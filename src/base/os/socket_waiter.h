#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace reprise {

// Lets any number of threads sleep until their sockets are ready, and lets one call wake them all.
// The HTTP server owns one, so that idle connections use no processor time and still end at once
// when the server stops. Any thread may call it, and it must outlive the waits.
class SocketWaiter {
 public:
  using Socket = std::intptr_t;
  enum class For : std::uint8_t { kReading, kWriting };

  SocketWaiter();  // throws an Error
  SocketWaiter(const SocketWaiter&) = delete;
  SocketWaiter& operator=(const SocketWaiter&) = delete;
  ~SocketWaiter();

  // Blocks until the socket is ready for `use` or is broken, and returns true. Returns false if the
  // deadline or cancel() comes first, or if the system cannot wait.
  bool wait(Socket socket, For use, std::chrono::steady_clock::time_point deadline) const;

  // Ends all current waits, and makes later ones return at once.
  void cancel();
  bool is_cancelled() const { return is_cancelled_; }

 private:
  // The timeout for one call of poll(). It is 0 once the deadline has passed.
  static int milliseconds_until(std::chrono::steady_clock::time_point deadline);

  // The two ends of a pipe. Every wait also polls the first. cancel() writes a byte to the second,
  // which nobody reads, so the first stays readable.
  std::array<Socket, 2> ends_{};
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace reprise
