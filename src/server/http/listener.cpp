#include "server/http/listener.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cerrno>
#include <format>
#include <random>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/os/system.h"
#include "server/http/auth_http.h"
#include "server/http/connection_threads.h"
#include "server/http/exchange.h"
#include "server/http/page.h"
#include "server/http/request_limits.h"
#include "server/http/timed_server.h"

namespace reprise::server {

using httplib::Request;
using httplib::Response;

namespace {

// Returns the request's id, which under a router is the one that the router chose. Ids are random,
// since a counter would tell one API key how many requests the others send.
std::string id_for(const Request& request, const ServerOptions& options) {
  if (!options.socket.empty() && request.has_header(kIdHeader))
    return request.get_header_value(kIdHeader);
  return std::format("{:06x}", std::random_device()() & 0xFFFFFFU);
}

// Explains a failed bind from errno. Winsock sets no errno, so on Windows it lists the
// possibilities.
std::string bind_failure_reason() {
  if (kIsWindows) return "the port is in use or reserved, or the address is not this machine's";
  const bool from_bind = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
  return from_bind ? std::generic_category().message(errno) : "no such address";
}

}  // namespace

Listener::Listener(const ServerOptions& options)
    : options_(options), auth_(options), http_(std::make_unique<TimedServer>()) {
  // httplib percent-decodes every header, so a key that decoding changes could never match.
  for (const std::string& key : options.keys) {
    if (httplib::decode_path_component(key) == key) continue;
    throw Error::invalid("--api-key",
                         "must not have an escape such as %41, which HTTP servers decode");
  }
  http_->new_task_queue = [kept = std::max(options.threads, 0)] {
    auto* threads = new ConnectionThreads(kept);
    // httplib stops listening after a failed accept() unless errno says that the failure is
    // temporary. On Windows accept() fails if the client has already left, and Winsock sets no
    // errno. So preset errno here, since this callback runs on the thread that accepts.
    if (kIsWindows) errno = EMFILE;
    return threads;
  };
  http_->set_tcp_nodelay(true);
  http_->set_payload_max_length(kMostBodyBytes);
  const std::chrono::seconds timeout = options.timeout.value_or(std::chrono::seconds(10));
  http_->set_read_timeout(timeout);
  http_->set_write_timeout(timeout);
  // httplib's default, SO_REUSEPORT, would let a second server share a busy port.
  http_->set_socket_options([]([[maybe_unused]] socket_t socket) {
#ifndef _WIN32  // on Windows, SO_REUSEADDR also allows sharing a busy port
    httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#endif
  });
  http_->set_pre_routing_handler([this](const Request& request, Response& response) {
    using enum httplib::Server::HandlerResponse;
    response.set_header(kIdHeader, id_for(request, options_));
    const bool is_open = request.method != "POST" && open_paths_.contains(request.path);
    if (!admit(auth_, !is_open, request, response)) return Handled;
    if (may_be_routed(request)) return Unhandled;
    response.status = httplib::NotFound_404;
    return Handled;
  });
  http_->set_exception_handler(answer_exception);
  http_->set_error_handler(answer_http_error);
}

Listener::~Listener() {
  http_->stop();
  if (thread_.joinable()) thread_.join();
}

void Listener::get(const std::string& path, Get handler) {
  http_->Get(path, std::move(handler));
}

void Listener::remove(const std::string& path, Get handler) {
  http_->Delete(path, std::move(handler));
}

void Listener::post(const std::string& path, Post handler) {
  post_paths_.insert(path);
  http_->Post(path, std::move(handler));
}

void Listener::start(const std::function<void()>& check_health) {
  const auto get_openly = [this](const std::string& path, Get handler) {
    get(*open_paths_.insert(path).first, std::move(handler));
  };
  for (const char* path : {"/health", "/v1/health"}) {
    get_openly(path, [check_health](const Request& request, Response& response) {
      check_health();
      answer(request, response, Json{{"status", "ok"}});
    });
  }
  // Claude Code opens its connection with this.
  get_openly("/api/hello", [](const Request& request, Response& response) {
    answer(request, response, Json::object());
  });
  for (const PageFile& file : page_files().first(options_.serves_page ? page_files().size() : 0)) {
    get_openly(std::string(file.path), [&file](const Request& request, Response& response) {
      answer(request, response, file);
    });
  }
  bind();
  if (const std::string warning = auth_.warning(); !warning.empty()) spdlog::warn(warning);
  thread_ = std::thread([this] { http_->listen_after_bind(); });
  http_->wait_until_ready();
}

// Whether a route could take this request. Others are refused at once, because httplib would buffer
// the whole body before it answered 404.
bool Listener::may_be_routed(const Request& request) const {
  if (request.method == "GET" || request.method == "HEAD" || request.method == "DELETE") {
    return !request.has_header("Transfer-Encoding") &&
           request.get_header_value_u64("Content-Length") <= kMostGetBytes;
  }
  const std::string_view path = request.path;
  const std::string_view folder = path.substr(0, path.rfind('/') + 1);
  return request.method == "POST" &&
         (post_paths_.contains(request.path) || (folder == "/slots/" && path != folder));
}

void Listener::bind() {
  const std::string& host = options_.host;
  const int port = options_.port;
  if (!options_.socket.empty()) {
    if (http_->set_address_family(AF_UNIX).bind_to_port(options_.socket, 1)) return;
    throw Error::failed("cannot listen on " + options_.socket + "; is TMPDIR too long?");
  }
  errno = 0;
  if (port == 0) {
    port_ = http_->bind_to_any_port(host);
  } else if (http_->bind_to_port(host, port)) {
    port_ = port;
  }
  if (port_ > 0) return;
  throw Error::failed(std::format("cannot listen on {}:{}: {}", host, port, bind_failure_reason()));
}

}  // namespace reprise::server
