// Where a server or a router listens, and whom it lets in. The CLI fills it in from the flags.
//
// A scope is a set of callers that may share cached state. Each API key has its own, and without
// keys each local user or remote address has.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace reprise::server {

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8080;  // 0 picks a free port
  // If set, the server listens on this Unix socket instead of a port. A router starts each model's
  // server this way, and is its only caller.
  std::string socket;

  std::vector<std::string> keys;  // API keys; with none, everybody is let in
  // Without API keys, only a caller who sends this token is shown the text of stored prompts.
  std::string owner_token;
  std::string token_file;                  // the file that holds `owner_token`, or empty
  bool keys_share_cache = false;           // puts all callers in one scope
  std::vector<std::string> cors_origins;   // origins of the web pages that may call it, or "*"
  std::vector<std::string> allowed_hosts;  // extra Host names to accept on loopback, or "*"
  bool serves_page = true;

  int threads = 0;  // idle threads to keep for new connections; more start as needed
  std::optional<std::chrono::seconds> timeout;  // for a client that neither sends nor reads
};

}  // namespace reprise::server
