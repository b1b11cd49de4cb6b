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

// A port, with the guards and open routes that a server and a router share. A handler is called
// only for a request that was let in, and what it throws becomes the answer.
class Listener {
 public:
  using Get = std::function<void(const httplib::Request&, httplib::Response&)>;
  using Post = std::function<void(const httplib::Request&, httplib::Response&,
                                  const httplib::ContentReader&)>;

  explicit Listener(const ServerOptions& options);
  // Stops listening, and waits for the handlers.
  ~Listener();

  // Before start().
  void get(const std::string& path, Get handler);
  void remove(const std::string& path, Get handler);  // DELETE
  void post(const std::string& path, Post handler);

  // Throws an Error if it cannot bind. /health answers with what `check_health` throws.
  void start(const std::function<void()>& check_health);

  const Auth& auth() const { return auth_; }
  int port() const { return port_; }

 private:
  bool may_be_routed(const httplib::Request& request) const;
  void bind();

  ServerOptions options_;
  Auth auth_;
  std::set<std::string> open_paths_;  // that need no key
  std::set<std::string> post_paths_;
  std::unique_ptr<TimedServer> http_;
  int port_ = -1;
  std::thread thread_;
};

}  // namespace reprise::server
