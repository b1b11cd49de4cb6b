#include "server/http/timed_server.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <new>
#include <optional>
#include <string>

#include "server/http/exchange.h"

namespace reprise::server {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr seconds kLongestHeaders{10};
constexpr std::chrono::microseconds kLongestBodyByte{100};  // 10 KB a second
constexpr seconds kLastWrites{2};                           // after a stop
constexpr seconds kLingerSilence{5};
constexpr seconds kLongestLinger{30};
constexpr time_t kPollMicroseconds = 100'000;

// Whether this connection's thread has answered with an error. httplib then says "Connection:
// close", but would go on reading: first a whole body's length, however much of it was read before.
thread_local bool has_refused = false;

// One request's use of a connection.
class TimedStream final : public httplib::Stream {
 public:
  TimedStream(httplib::Stream& inner, const std::atomic<socket_t>& listener, seconds timeout)
      : inner_(inner),
        listener_(listener),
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
    if (is_in_body_ && !has_body_) return 0;  // httplib would take the next request for one
    has_failed_ = has_failed_ || (!inner_.is_readable() && !wait_readable());
    if (has_failed_) return -1;
    const ssize_t count = inner_.read(data, size);
    if (is_in_body_ && count > 0) {
      deadline_ = std::min(deadline_ + (count * kLongestBodyByte), steady_clock::now() + timeout_);
    }
    return count;
  }

  ssize_t write(const char* data, std::size_t size) override {
    constexpr std::size_t kMostAtOnce = 64 << 10;  // a larger send would wait inside the kernel
    return wait_writable() ? inner_.write(data, std::min(size, kMostAtOnce)) : -1;
  }

  bool wait_readable() const override {
    while (!is_stopping() && steady_clock::now() < deadline_) {
      const ssize_t ready = httplib::detail::select_read(socket(), 0, kPollMicroseconds);
      if (ready != 0) return ready > 0;
    }
    return false;
  }

  bool wait_writable() const override {
    for (const auto end = steady_clock::now() + timeout_; steady_clock::now() < end;) {
      if (is_stopping() && !last_write_) last_write_ = steady_clock::now() + kLastWrites;
      if (last_write_ && steady_clock::now() > *last_write_) return false;
      const ssize_t ready = httplib::detail::select_write(socket(), 0, kPollMicroseconds);
      if (ready != 0) return ready > 0;
    }
    return false;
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
  bool is_stopping() const { return listener_ == INVALID_SOCKET; }

  httplib::Stream& inner_;
  const std::atomic<socket_t>& listener_;
  seconds timeout_;
  steady_clock::time_point deadline_;  // for the next byte to be read
  mutable std::optional<steady_clock::time_point> last_write_;
  bool is_in_body_ = false;
  bool has_body_ = false;
  bool has_failed_ = false;
};

// Closing a socket with unread input resets the connection, and the client loses the answer. So
// this discards input until the client closes, falls below a body's least speed, or time is up.
void linger(socket_t socket, const std::atomic<socket_t>& listener) {
  constexpr int kWriting = 1;  // SHUT_WR, or SD_SEND
  shutdown(socket, kWriting);
  const auto end = steady_clock::now() + kLongestLinger;
  auto deadline = steady_clock::now() + kLingerSilence;
  std::array<char, 16 << 10> discarded{};
  while (listener != INVALID_SOCKET && steady_clock::now() < deadline) {
    if (httplib::detail::select_read(socket, 0, kPollMicroseconds) == 0) continue;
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

// No route asks for a client's address, so none is looked up.
bool TimedServer::process_and_close_socket(socket_t socket) {
  has_refused = false;
  const auto serve = [this](httplib::Stream& inner, bool is_last, bool& is_closed) {
    TimedStream stream(inner, svr_sock_, seconds(read_timeout_sec_));
    const auto begin_body = [&](const httplib::Request& request) {
      stream.begin_body(has_body(request));
    };
    try {
      const bool is_answered =
          process_request(stream, "", 0, "", 0, is_last, is_closed, begin_body);
      return is_answered && !stream.has_failed() && !has_refused;
    } catch (const std::bad_alloc&) {
      return false;  // outside a route, where nothing can answer
    }
  };
  const bool is_clean = httplib::detail::process_server_socket(
      svr_sock_, socket, keep_alive_max_count_, keep_alive_timeout_sec_, read_timeout_sec_,
      read_timeout_usec_, write_timeout_sec_, write_timeout_usec_, serve);
  if (has_refused) linger(socket, svr_sock_);
  httplib::detail::shutdown_socket(socket);
  httplib::detail::close_socket(socket);
  return is_clean;
}

}  // namespace reprise::server
