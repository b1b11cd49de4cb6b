// Where the server listens, and whom it lets in.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace reprise::server {

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8080;     // 0 takes a free one
  std::string socket;  // a Unix socket to listen on instead, where the router alone calls

  std::vector<std::string> keys;  // empty lets everybody in
  std::string owner_token;        // without keys, only who sends this is shown stored text
  std::string token_file;         // where that is kept, or empty
  bool keys_share_cache = false;  // otherwise each key is a scope, or without keys each person
  std::vector<std::string> cors_origins;   // web pages that may call it, or "*"
  std::vector<std::string> allowed_hosts;  // Host headers that may reach it on loopback, or "*"
  bool serves_page = true;

  int threads = 0;  // to keep between connections; more start as they are needed
  std::optional<std::chrono::seconds> timeout;  // for a client that neither sends nor reads
};

}  // namespace reprise::server
