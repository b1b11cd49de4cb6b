#include "server/server.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <format>
#include <set>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "server/http/auth_http.h"
#include "server/http/connection_threads.h"
#include "server/http/exchange.h"
#include "server/http/page.h"
#include "server/http/request_limits.h"
#include "server/http/timed_server.h"
#include "server/routes.h"

namespace reprise::server {

using httplib::ContentReader;
using httplib::Request;
using httplib::Response;

class Server::Impl {
 public:
  explicit Impl(const ServerOptions& options) : auth_(options) {
    configure(options);
    add_routes();
    add_embedding_routes();
    add_adapter_routes();
    add_open_routes(options.serves_page);
    bind(options.host, options.port);
    if (const std::string warning = auth_.warning(); !warning.empty()) spdlog::warn(warning);
    listener_ = std::thread([this] { http_.listen_after_bind(); });
    http_.wait_until_ready();
  }

  ~Impl() {
    http_.stop();
    listener_.join();
  }

  void serve(Service service) {
    records_.shape = service.scheduler.status().shape;
    service_.emplace(std::move(service));
    ready_ = &*service_;
  }

  void forget_text() { records_.request_log.forget_text(std::nullopt); }
  std::vector<Scope> scopes() const { return auth_.scopes(); }
  int port() const { return port_; }

 private:
  void configure(const ServerOptions& options) {
    for (const std::string& key : options.keys) {
      if (httplib::decode_path_component(key) == key) continue;  // as it does with every header
      throw Error::invalid("--api-key",
                           "must not have an escape such as %41, which HTTP servers decode");
    }
    http_.new_task_queue = [kept = std::max(options.threads, 0)] {
      return new ConnectionThreads(kept);
    };
    http_.set_tcp_nodelay(true);
    http_.set_payload_max_length(kMostBodyBytes);
    const std::chrono::seconds timeout = options.timeout.value_or(std::chrono::seconds(10));
    http_.set_read_timeout(timeout);
    http_.set_write_timeout(timeout);
    // httplib's default, SO_REUSEPORT, would let a second server share a busy port.
    http_.set_socket_options([]([[maybe_unused]] socket_t socket) {
#ifndef _WIN32  // where SO_REUSEADDR means that too
      httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#endif
    });
    http_.set_pre_routing_handler([this](const Request& request, Response& response) {
      using enum httplib::Server::HandlerResponse;
      const bool is_open = request.method != "POST" && open_paths_.contains(request.path);
      if (!admit(auth_, !is_open, request, response)) return Handled;
      if (may_be_routed(request)) return Unhandled;
      response.status = httplib::NotFound_404;
      return Handled;
    });
    http_.set_exception_handler(answer_exception);
    http_.set_error_handler(answer_http_error);
  }

  // httplib holds the whole body of a request that has no route, before it says so.
  bool may_be_routed(const Request& request) const {
    if (request.method == "GET" || request.method == "HEAD") {
      return !request.has_header("Transfer-Encoding") &&
             request.get_header_value_u64("Content-Length") <= kMostGetBytes;
    }
    const std::string_view path = request.path;
    const std::string_view folder = path.substr(0, path.rfind('/') + 1);
    return request.method == "POST" &&
           (post_paths_.contains(request.path) || (folder == "/slots/" && path != folder));
  }

  // With a reader, httplib leaves the body alone. It would otherwise take `curl -d` for a form.
  // `shape` makes an object of the body, which may be null.
  template <typename Route>
  void on_post(const char* path, Body (*shape)(const Body&), Route route) {
    post_paths_.insert(path);
    http_.Post(path, [this, shape, route](const Request& request, Response& response,
                                          const ContentReader& reader) {
      const Caller& caller = caller_of(response);
      const auto memory = std::make_shared<RequestMemory>(caller.quota_key);
      RequestContext context = call(request, caller, shape(read_body(request, reader, *memory)));
      context.memory = memory;
      auto reply = route(context, request);
      memory->settle();
      answer(request, response, std::move(reply));
    });
  }

  void add_routes() {
    get({"/props"}, props);
    get({"/models", "/v1/models"}, models);
    post({"/tokenize"}, tokenize);
    post({"/detokenize"}, detokenize);
    post({"/apply-template"}, apply_template);
    post({"/completion", "/completions"}, llama_completion);
    post({"/infill"}, infill);
    post({"/v1/completions"}, openai_completion);
    post({"/chat/completions", "/v1/chat/completions"}, openai_chat);
    post({"/responses", "/v1/responses"}, openai_responses);
    post({"/v1/messages"}, anthropic_messages);
    post({"/v1/messages/count_tokens"}, anthropic_count_tokens);
    get({"/metrics"}, metrics);
    get({"/cache/state"}, cache_state);
    get({"/slots"}, slots);
    on_post("/slots/:id", optional_body, [](const RequestContext& call, const Request& request) {
      return slot_action(call, request.path_params.at("id"), request.get_param_value("action"));
    });
    on_post("/cache/explain", required_body,
            [](const RequestContext& call, const Request& request) {
              return cache_explain(call, request.get_param_value("route"));
            });
  }

  void add_embedding_routes() {
    for (const char* path : {"/embedding", "/embeddings", "/v1/embeddings"}) {
      on_post(path, required_body, [](const RequestContext& call, const Request& request) {
        return embeddings(call, request.is_connection_closed);
      });
    }
  }

  void add_adapter_routes() {
    get({"/lora-adapters"}, list_adapters);
    const auto as_field = [](const Body& list) {
      if (!list || !list->is_array()) throw Error::invalid("body", "must be a JSON array");
      return std::make_shared<const Json>(Json{{"lora", *list}});
    };
    on_post("/lora-adapters", as_field,
            [](const RequestContext& call, const Request&) { return set_adapters(call); });
  }

  // These need no key, and the page no model.
  void add_open_routes(bool serves_page) {
    for (const char* path : {"/health", "/v1/health"}) {
      open_paths_.insert(path);
      http_.Get(path, [this](const Request& request, Response& response) {
        if (!service().scheduler.is_alive())
          throw Error(Error::Kind::kUnavailable, "the engine has stopped");
        answer(request, response, Json{{"status", "ok"}});
      });
    }
    // Claude Code opens its connection with this.
    http_.Get(*open_paths_.emplace("/api/hello").first,
              [](const Request& request, Response& response) {
                answer(request, response, Json::object());
              });
    for (const PageFile& file : page_files().first(serves_page ? page_files().size() : 0)) {
      http_.Get(
          *open_paths_.emplace(file.path).first,
          [&file](const Request& request, Response& response) { answer(request, response, file); });
    }
  }

  template <typename Route>
  void get(std::initializer_list<const char*> paths, Route route) {
    for (const char* path : paths) {
      http_.Get(path, [this, route](const Request& request, Response& response) {
        answer(request, response, route(call(request, caller_of(response), empty_body())));
      });
    }
  }

  template <typename Route>
  void post(std::initializer_list<const char*> paths, Route route) {
    for (const char* path : paths) {
      on_post(path, required_body,
              [route](const RequestContext& call, const Request&) { return route(call); });
    }
  }

  static Body required_body(const Body& body) {
    if (!body) throw Error::invalid("body", "is required");
    return body;
  }

  static Body optional_body(const Body& body) { return body ? body : empty_body(); }

  static Body empty_body() { return std::make_shared<const Json>(Json::object()); }

  RequestContext call(const Request& request, const Caller& caller, Body body) {
    if (!body->is_object()) throw Error::invalid("body", "must be a JSON object");
    const std::string salt =
        Field(*body)["cache_salt"].text_or(request.get_param_value("cache_salt"));
    const Scope scope = salted(caller.scope, salt);
    return {.service = service(),
            .records = records_,
            .path = request.path,
            .document = std::move(body),
            .scope = scope,
            .has_common_scope = scope == auth_.common_scope(),
            .is_owner = caller.is_owner,
            .key = caller.quota_key};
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

  Auth auth_;
  std::set<std::string> open_paths_;
  std::set<std::string> post_paths_;
  Records records_;
  std::optional<Service> service_;
  std::atomic<const Service*> ready_ = nullptr;
  TimedServer http_;
  int port_ = -1;
  std::thread listener_;
};

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Server::~Server() = default;

void Server::serve(Service service) {
  impl_->serve(std::move(service));
}

void Server::forget_text() {
  impl_->forget_text();
}

std::vector<Scope> Server::scopes() const {
  return impl_->scopes();
}

int Server::port() const {
  return impl_->port();
}

}  // namespace reprise::server
