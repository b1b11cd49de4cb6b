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

// Serves several models on one port, or one that sleeps. Each has a process of its own, to which
// its requests are passed on. Looking at a model's state neither loads it nor keeps it awake.
class Router {
 public:
  // Listens, and starts the models that load at the start. Throws an Error if it cannot.
  explicit Router(RouterOptions options);
  // Returns when every model has saved its state and ended, or has been killed.
  ~Router();

  int port() const { return listener_.port(); }
  // The exit status of a single model that has never loaded, and now will not.
  std::optional<int> failed_start() const;

  // Those of its models.
  std::set<std::filesystem::path> cache_folders() const;
  // Drops the excerpts of prompts that it remembers of the models with this cache folder.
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
  // Passes a request on if its model is loaded, and returns whether it was.
  static bool try_forward(const ModelView& model, const httplib::Request& request,
                          httplib::Response& response);
  // Throws kUnavailable until a single model has first loaded.
  ModelView look_up(const std::string& name) const;
  Document metrics(const httplib::Request& request) const;
  Json cache_state(const httplib::Request& request, const httplib::Response& response) const;
  Json list() const;

  RouterOptions options_;
  ModelPool pool_;
  Listener listener_;  // last, so that its handlers end first
};

}  // namespace reprise::server
