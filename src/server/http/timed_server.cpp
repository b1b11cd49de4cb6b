#include "server/http/timed_server.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <string>

namespace reprise::server {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr seconds kLongestHeaders{10};
constexpr std::chrono::microseconds kLongestBodyByte{100};  // 10 KB a second
constexpr seconds kLastWrites{2};                           // after a stop
constexpr time_t kPollMicroseconds = 100'000;

// One request's use of a connection.
class TimedStream final : public httplib::Stream {
 public:
  TimedStream(httplib::Stream& inner, const std::atomic<socket_t>& listener, seconds timeout)
      : inner_(inner),
        listener_(listener),
        timeout_(timeout),
        deadline_(steady_clock::now() + std::min(timeout, kLongestHeaders)) {}

  void begin_body() {
    deadline_ = steady_clock::now() + timeout_;
    is_in_body_ = true;
  }
  bool has_failed() const { return has_failed_; }

  ssize_t read(char* data, std::size_t size) override {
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
  bool has_failed_ = false;
};

}  // namespace

// No route asks for a client's address, so none is looked up.
bool TimedServer::process_and_close_socket(socket_t socket) {
  const auto serve = [this](httplib::Stream& inner, bool is_last, bool& is_closed) {
    TimedStream stream(inner, svr_sock_, seconds(read_timeout_sec_));
    const bool is_answered = process_request(stream, "", 0, "", 0, is_last, is_closed,
                                             [&](httplib::Request&) { stream.begin_body(); });
    return is_answered && !stream.has_failed();
  };
  const bool is_clean = httplib::detail::process_server_socket(
      svr_sock_, socket, keep_alive_max_count_, keep_alive_timeout_sec_, read_timeout_sec_,
      read_timeout_usec_, write_timeout_sec_, write_timeout_usec_, serve);
  httplib::detail::shutdown_socket(socket);
  httplib::detail::close_socket(socket);
  return is_clean;
}

}  // namespace reprise::server
