#include "server/http/timed_server.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <new>
#include <optional>
#include <string>

#include "base/os/peer.h"
#include "server/http/client_label.h"
#include "server/http/exchange.h"

namespace reprise::server {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr seconds kLongestHeaders{10};
constexpr std::chrono::microseconds kLongestBodyByte{100};  // a minimum of 10 KB a second
constexpr seconds kLastWrites{2};  // how long writes may go on after stop()
// linger() gives up after this much silence, or after kLongestLinger in all.
constexpr seconds kLingerSilence{5};
constexpr seconds kLongestLinger{30};

// Whether this thread's connection has been answered with an error. httplib then sends "Connection:
// close", but would go on reading, starting with a full Content-Length of bytes however much of the
// body it had already read. This flag makes those reads fail.
thread_local bool has_refused = false;

bool await_input(const SocketWaiter& waiter, socket_t socket, steady_clock::time_point deadline) {
  return waiter.wait(socket, SocketWaiter::For::kReading, deadline);
}

// Wraps a connection's stream for one request, and enforces the deadlines on it.
class TimedStream final : public httplib::Stream {
 public:
  TimedStream(httplib::Stream& inner, const SocketWaiter& waiter, seconds timeout)
      : inner_(inner),
        waiter_(waiter),
        timeout_(timeout),
        deadline_(steady_clock::now() + std::min(timeout, kLongestHeaders)) {}

  void begin_body(bool has_body) {
    has_body_ = has_body;
    deadline_ = steady_clock::now() + timeout_;
    is_in_body_ = true;
  }
  bool has_failed() const { return has_failed_; }

  ssize_t read(char* data, std::size_t size) override {
    if (has_refused) return -1;
    if (is_in_body_ && !has_body_) return 0;  // httplib would read the next request as a body
    has_failed_ = has_failed_ || (!inner_.is_readable() && !wait_readable());
    if (has_failed_) return -1;
    const ssize_t count = inner_.read(data, size);
    // Each byte of the body extends the deadline a little, but never beyond one timeout from now.
    if (is_in_body_ && count > 0) {
      deadline_ = std::min(deadline_ + (count * kLongestBodyByte), steady_clock::now() + timeout_);
    }
    return count;
  }

  ssize_t write(const char* data, std::size_t size) override {
    constexpr std::size_t kMostAtOnce = 64 << 10;  // a larger send would block in the kernel
    return wait_writable() ? inner_.write(data, std::min(size, kMostAtOnce)) : -1;
  }

  bool wait_readable() const override { return await_input(waiter_, socket(), deadline_); }

  bool wait_writable() const override {
    if (waiter_.wait(socket(), SocketWaiter::For::kWriting, steady_clock::now() + timeout_))
      return true;
    if (!waiter_.is_cancelled()) return false;
    if (!last_write_) last_write_ = steady_clock::now() + kLastWrites;
    const auto left = duration_cast<std::chrono::microseconds>(*last_write_ - steady_clock::now());
    return left.count() > 0 && httplib::detail::select_write(socket(), 0, left.count()) > 0;
  }

  bool is_readable() const override { return inner_.is_readable(); }
  bool is_peer_alive() const override { return inner_.is_peer_alive(); }
  socket_t socket() const override { return inner_.socket(); }
  time_t duration() const override { return inner_.duration(); }
  void get_remote_ip_and_port(std::string& ip, int& port) const override {
    inner_.get_remote_ip_and_port(ip, port);
  }
  void get_local_ip_and_port(std::string& ip, int& port) const override {
    inner_.get_local_ip_and_port(ip, port);
  }

 private:
  httplib::Stream& inner_;
  const SocketWaiter& waiter_;
  seconds timeout_;
  steady_clock::time_point deadline_;  // for the next byte to be read
  mutable std::optional<steady_clock::time_point> last_write_;
  bool is_in_body_ = false;
  bool has_body_ = false;
  bool has_failed_ = false;
};

// Closing a socket that has unread input resets the connection, and the client loses the response.
// So this discards input until the client closes, sends slower than the minimum speed, or time is
// up.
void linger(socket_t socket, const SocketWaiter& waiter) {
  constexpr int kWriting = 1;  // SHUT_WR, or SD_SEND
  shutdown(socket, kWriting);
  const auto end = steady_clock::now() + kLongestLinger;
  auto deadline = steady_clock::now() + kLingerSilence;
  std::array<char, 16 << 10> discarded{};
  while (await_input(waiter, socket, deadline)) {
    const ssize_t count =
        httplib::detail::read_socket(socket, discarded.data(), discarded.size(), 0);
    if (count <= 0) return;
    deadline = std::min<steady_clock::time_point>(
        {deadline + (count * kLongestBodyByte), steady_clock::now() + kLingerSilence, end});
  }
}

}  // namespace

TimedServer::TimedServer() {
  set_post_routing_handler([](const httplib::Request&, const httplib::Response& response) {
    has_refused = response.status >= httplib::BadRequest_400;
  });
}

void TimedServer::stop() {
  httplib::Server::stop();
  waiter_.cancel();
}

// Serves a connection's requests in turn. It replaces httplib's own keep-alive loop, which wakes a
// hundred times a second between requests.
bool TimedServer::process_and_close_socket(socket_t socket) {
  has_refused = false;
  const auto serve = [&](bool is_last, bool& is_closed) {
    try {
      httplib::detail::SocketStream inner(socket, read_timeout_sec_, read_timeout_usec_,
                                          write_timeout_sec_, write_timeout_usec_);
      TimedStream stream(inner, waiter_, seconds(read_timeout_sec_));
      const auto set_up = [&](httplib::Request& request) {
        take_client_prefix(request);
        stream.begin_body(has_body(request));
      };
      Endpoint remote;
      Endpoint local;
      stream.get_remote_ip_and_port(remote.address, remote.port);
      stream.get_local_ip_and_port(local.address, local.port);
      const bool is_answered = process_request(stream, remote.address, remote.port, local.address,
                                               local.port, is_last, is_closed, set_up);
      return is_answered && !stream.has_failed() && !has_refused;
    } catch (const std::bad_alloc&) {
      return false;  // thrown outside a route, so no response can be sent
    }
  };
  bool is_clean = true;
  bool is_closed = false;
  for (std::size_t left = keep_alive_max_count_; left > 0 && is_clean && !is_closed; --left) {
    if (!await_input(waiter_, socket, steady_clock::now() + seconds(keep_alive_timeout_sec_)))
      break;
    is_clean = serve(left == 1, is_closed);
  }
  if (has_refused) linger(socket, waiter_);
  httplib::detail::shutdown_socket(socket);
  httplib::detail::close_socket(socket);
  return is_clean;
}

}  // namespace reprise::server
