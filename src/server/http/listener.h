#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>

#include "server/http/auth.h"
#include "server/options.h"

namespace httplib {
class ContentReader;
struct Request;
struct Response;
}  // namespace httplib

namespace reprise::server {

class TimedServer;

// Listens on a port or a Unix socket. It provides what Server and Router have in common: the checks
// of each caller, and the routes that need no key, such as /health and the web page.
//
// Its owner registers handlers and calls start(), all from one thread. A handler runs on its
// connection's thread, and only for a request that passed the checks. An exception from a handler
// becomes an error response.
class Listener {
 public:
  using Get = std::function<void(const httplib::Request&, httplib::Response&)>;
  using Post = std::function<void(const httplib::Request&, httplib::Response&,
                                  const httplib::ContentReader&)>;

  explicit Listener(const ServerOptions& options);
  // Stops listening, and waits for the handlers.
  ~Listener();

  // Register all handlers before start().
  void get(const std::string& path, Get handler);
  void remove(const std::string& path, Get handler);  // DELETE
  void post(const std::string& path, Post handler);

  // Binds, and starts accepting on a thread of its own. Throws an Error if it cannot bind. /health
  // calls `check_health`, which throws to report that the server is unhealthy.
  void start(const std::function<void()>& check_health);

  const Auth& auth() const { return auth_; }
  int port() const { return port_; }

 private:
  bool may_be_routed(const httplib::Request& request) const;
  void bind();

  ServerOptions options_;
  Auth auth_;
  std::set<std::string> open_paths_;  // paths that need no API key
  std::set<std::string> post_paths_;
  std::unique_ptr<TimedServer> http_;
  int port_ = -1;
  std::thread thread_;
};

}  // namespace reprise::server
