#include "api/server.h"

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <atomic>
#include <cerrno>
#include <format>
#include <system_error>
#include <thread>

#include "api/connection_threads.h"
#include "api/exchange.h"
#include "api/routes.h"
#include "base/error.h"

namespace reprise::api {

class Server::Impl {
 public:
  explicit Impl(const ServerOptions& options) {
    configure();
    add_routes();
    add_slot_routes();
    bind(options.host, options.port);
    listener_ = std::thread([this] { http_.listen_after_bind(); });
    http_.wait_until_ready();
  }

  ~Impl() {
    http_.stop();
    listener_.join();
  }

  void serve(Service service) {
    service_.emplace(std::move(service));
    ready_ = &*service_;
  }

  int port() const { return port_; }

 private:
  void configure() {
    http_.new_task_queue = [] { return new ConnectionThreads; };
    http_.set_tcp_nodelay(true);
    http_.set_payload_max_length(kMostBodyBytes);
    // A stalled client holds up the shutdown for this long.
    http_.set_read_timeout(std::chrono::seconds(5));
    http_.set_write_timeout(std::chrono::seconds(5));
    // httplib's default, SO_REUSEPORT, would let a second server share a busy port.
    http_.set_socket_options([]([[maybe_unused]] socket_t socket) {
#ifndef _WIN32  // where SO_REUSEADDR means that too
      httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#endif
    });
    http_.set_exception_handler(answer_exception);
    http_.set_error_handler(answer_http_error);
  }

  void add_routes() {
    get({"/health", "/v1/health"}, health);
    get({"/props"}, props);
    get({"/models", "/v1/models"}, models);
    post({"/tokenize"}, tokenize);
    post({"/detokenize"}, detokenize);
    post({"/apply-template"}, apply_template);
    post({"/completion", "/completions"}, llama_completion);
    post({"/v1/completions"}, openai_completion);
    post({"/chat/completions", "/v1/chat/completions"}, openai_chat);
    post({"/responses", "/v1/responses"}, openai_responses);
    post({"/v1/messages"}, anthropic_messages);
    post({"/v1/messages/count_tokens"}, anthropic_count_tokens);
  }

  void get(std::initializer_list<const char*> paths, Json (*route)(const Service&)) {
    for (const char* path : paths) {
      http_.Get(path, [this, route](const httplib::Request& request, httplib::Response& response) {
        answer(request, response, route(service()));
      });
    }
  }

  // With a reader, httplib leaves the body alone. It would otherwise take `curl -d` for a form.
  template <typename Route>
  void post(std::initializer_list<const char*> paths, Route route) {
    for (const char* path : paths) {
      http_.Post(path, [this, route](const httplib::Request& request, httplib::Response& response,
                                     const httplib::ContentReader& reader) {
        auto result = [&] {
          const Json body = read_body(request, reader);
          return route(service(), Field(body));
        }();
        answer(request, response, std::move(result));
      });
    }
  }

  void add_slot_routes() {
    get({"/slots"}, slots);
    http_.Post("/slots/:id", [this](const httplib::Request& request, httplib::Response& response,
                                    const httplib::ContentReader& reader) {
      const std::string action = request.get_param_value("action");
      // Erasing needs no body, and `curl -X POST` sends none.
      const bool has_body = request.has_header("Transfer-Encoding") ||
                            request.get_header_value_u64("Content-Length") > 0;
      const Json body = has_body ? read_body(request, reader) : Json::object();
      answer(request, response,
             slot_action(service(), request.path_params.at("id"), action, Field(body)));
    });
  }

  void bind(const std::string& host, int port) {
    errno = 0;
    if (port == 0) {
      port_ = http_.bind_to_any_port(host);
    } else if (http_.bind_to_port(host, port)) {
      port_ = port;
    }
    if (port_ > 0) return;
    const bool from_bind = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
    throw Error::failed(
        std::format("cannot listen on {}:{}: {}", host, port,
                    from_bind ? std::generic_category().message(errno) : "no such address"));
  }

  const Service& service() const {
    const Service* service = ready_;
    if (service == nullptr) throw Error(Error::Kind::kUnavailable, "Loading model");
    return *service;
  }

  std::optional<Service> service_;
  std::atomic<const Service*> ready_ = nullptr;
  httplib::Server http_;
  int port_ = -1;
  std::thread listener_;
};

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Server::~Server() = default;

void Server::serve(Service service) {
  impl_->serve(std::move(service));
}

int Server::port() const {
  return impl_->port();
}

}  // namespace reprise::api
