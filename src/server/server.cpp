#include "server/server.h"

#include <httplib.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include <atomic>
#include <functional>
#include <variant>

#include "base/error.h"
#include "scheduler/engine_client.h"
#include "server/http/auth_http.h"
#include "server/http/client_label.h"
#include "server/http/exchange.h"
#include "server/http/listener.h"
#include "server/openai/stored_responses.h"
#include "server/post_routes.h"

namespace reprise::server {

using httplib::ContentReader;
using httplib::Request;
using httplib::Response;

class Server::Impl {
 public:
  explicit Impl(const ServerOptions& options) : listener_(options) {
    if (!options.socket.empty()) records_.router.emplace(options.socket);
    add_routes();
    listener_.start([this] {
      if (service().generates_text() && !service().scheduler().is_alive())
        throw Error(Error::Kind::kUnavailable, "the engine has stopped");
    });
  }

  void send_final_metrics() {
    try {
      if (records_.router && service_)
        records_.router->update(collect_process_metrics(*service_, records_));
    } catch (const std::exception& error) {
      spdlog::warn("the router did not get the last metrics: {}", error.what());
    }
  }

  void serve(Service service) {
    if (service.generates_text()) records_.shape = service.scheduler().status().shape;
    service_.emplace(std::move(service));
    ready_ = &*service_;
  }

  void forget_text() { records_.forget_text(std::nullopt); }
  std::vector<Scope> scopes() const { return listener_.auth().scopes(); }
  int port() const { return listener_.port(); }

 private:
  void add_routes() {
    get({"/props"}, props);
    get({"/models", "/v1/models"}, models);
    get({"/metrics"}, metrics);
    get({"/slots"}, slots);
    get({"/lora-adapters"}, list_adapters);
    if (records_.router) {
      get({kProcessMetricsPath}, [](const RequestContext& context) {
        return Document{kJsonType,
                        to_message(collect_process_metrics(context.service, context.records))};
      });
    }
    listener_.get("/cache/state", [this](const Request& request, Response& response) {
      answer(request, response,
             cache_state(make_context(request, response, empty_body()),
                         request.get_param_value("client")));
    });
    listener_.get(kOneModelPath, [this](const Request& request, Response& response) {
      const Json listed = models(make_context(request, response, empty_body()));
      answer(request, response, one_model(listed.at("data"), request.matches[1].str()));
    });
    for (const StoredResponseRoute& route : stored_response_routes()) {
      const auto handle = [this, route](const Request& request, Response& response) {
        const Scope scope = make_context(request, response, empty_body()).scope;
        answer(request, response, route.run(service().stored_responses(), scope, request));
      };
      (listener_.*(route.deletes ? &Listener::remove : &Listener::get))(route.path, handle);
    }
    for (const PostRoute& route : post_routes()) {
      for (const char* path : route.paths)
        listener_.post(path, std::bind_front(&Impl::post, this, route));
    }
  }

  // Handlers take a ContentReader so that httplib leaves the body alone. It would otherwise parse
  // the body of `curl -d` as a form.
  void post(const PostRoute& route, const Request& request, Response& response,
            const ContentReader& reader) {
    const auto memory = std::make_shared<RequestMemory>(caller_of(response).quota_key);
    RequestContext context =
        make_context(request, response, route.normalize_body(read_body(request, reader, *memory)));
    context.memory = memory;
    context.keeps_tools = request.get_header_value(kKeepToolsHeader) == "1";
    if (records_.router) {
      context.opened = OpenedStream::parse(request.get_header_value(OpenedStream::kHeader));
      context.in_router = RouterWait::parse(request.get_header_value(RouterWait::kHeader));
    }
    PostRoute::RouteResult reply = route.run(context, request);
    memory->release_claim();
    std::visit([&](auto& one) { answer(request, response, std::move(one)); }, reply);
  }

  template <typename Route>
  void get(std::initializer_list<const char*> paths, Route route) {
    for (const char* path : paths) {
      listener_.get(path, [this, route](const Request& request, Response& response) {
        answer(request, response, route(make_context(request, response, empty_body())));
      });
    }
  }

  // Throws kUnavailable while the model loads, and kInvalid if the body is not an object.
  RequestContext make_context(const Request& request, const Response& response, Body body) {
    const Caller& caller = caller_of(response);
    if (!body->is_object()) throw Error::invalid("body", "must be a JSON object");
    const std::string salt =
        Field(*body)["cache_salt"].text_or(request.get_param_value("cache_salt"));
    const Scope scope = salted(caller.scope, salt);
    return {.service = service(),
            .records = records_,
            .id = id_of(response),
            .path = request.path,
            .document = std::move(body),
            .scope = scope,
            .has_common_scope = scope == listener_.auth().common_scope(),
            .is_owner = caller.is_owner,
            .key = caller.quota_key,
            .client = client_label(request)};
  }

  const Service& service() const {
    const Service* service = ready_;
    if (service == nullptr) throw Error(Error::Kind::kUnavailable, "Loading model");
    return *service;
  }

  Records records_;
  std::optional<Service> service_;
  // Publishes `service_` to the handlers' threads. Null until serve().
  std::atomic<const Service*> ready_ = nullptr;
  Listener listener_;  // declared last, so its handlers end before the other members
};

const chat::PromptBuilder& Service::prompt_builder() const {
  scheduler();
  return *chats;
}

scheduler::EngineClient& Service::scheduler() const {
  if (!generates_text()) throw Unsupported("this model writes no text; it only embeds or ranks");
  return *engine;
}

storage::ResponseStore& Service::stored_responses() const {
  scheduler();
  return *responses;
}

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Server::~Server() = default;

void Server::serve(Service service) {
  impl_->serve(std::move(service));
}

void Server::send_final_metrics() {
  impl_->send_final_metrics();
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
