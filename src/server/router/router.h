#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "server/http/json_text.h"
#include "server/http/listener.h"
#include "server/openai/stored_responses.h"
#include "server/router/model_pool.h"
#include "server/router/waiting_stream.h"

namespace reprise::server {

struct Document;

// A reverse proxy that serves several models on one port, or a single model that sleeps when idle.
// Each model runs in a process of its own, which the router starts on demand and forwards requests
// to. Asking for /metrics, /slots or /cache/state neither loads a model nor keeps it awake.
//
// The CLI owns it, and any thread may call it. A model's failure fails only the requests to that
// model.
class Router {
 public:
  // Starts listening, and begins to load the models that are set to load at startup. Throws an
  // Error if it cannot list the models or bind.
  explicit Router(RouterOptions options);
  // Waits until every model has saved its state and ended, or has been killed. If an error has kept
  // the caller from stop(), the models are stopped here, so that no process is left behind.
  ~Router();

  // Refuses all requests from now on, and tells every model to stop. It does not wait for them.
  void stop() { pool_.stop(); }

  int port() const { return listener_.port(); }
  // In single-model mode, returns the model's exit status if its very first load has failed.
  std::optional<int> failed_start() const;

  // Returns the cache folders of all models.
  std::set<std::filesystem::path> cache_folders() const;
  // Drops the remembered excerpts of prompts for every model that uses this cache folder.
  void forget_text(const std::filesystem::path& cache_folder);

 private:
  void add_model_routes();
  void add_state_routes();
  void answer_from_stores(const StoredResponseRoute& route, const httplib::Request& request,
                          httplib::Response& response);
  void check_health();
  void forward_to_model(const std::string& name, const httplib::Request& request, std::string body,
                        httplib::Response& response, std::shared_ptr<RequestMemory> memory = {});
  std::chrono::seconds first_heartbeat_delay(const std::string& name, const WaitingStream& stream,
                                             std::size_t body_bytes) const;
  // Forwards a request only if its model is loaded, and returns whether that succeeded.
  static bool try_forward(const ModelView& model, const httplib::Request& request,
                          httplib::Response& response);
  // In single-model mode, throws kUnavailable until the model has loaded for the first time.
  ModelView look_up(const std::string& name) const;
  Document metrics(const httplib::Request& request) const;
  Json cache_state(const httplib::Request& request, const httplib::Response& response) const;
  Json list() const;

  RouterOptions options_;
  ModelPool pool_;
  Listener listener_;  // declared last, so its handlers end before the other members
};

}  // namespace reprise::server
