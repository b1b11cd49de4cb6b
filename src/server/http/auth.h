#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/key.h"
#include "base/os/peer.h"
#include "server/options.h"

namespace reprise::server {

using Sha256 = std::array<unsigned char, 32>;  // SHA-256

// Who a request is from.
struct Caller {
  Scope scope;
  // Tells its key from the others, even if they share the cache. Empty unless there are several.
  std::optional<Scope> quota_key;
  bool is_owner = false;  // it has a key or, where there are none, the server's token
};

// Where a request came from.
struct Connection {
  Endpoint remote;
  Endpoint local;
  std::string routed_scope;  // the value of kScopeHeader
};

// In this header a router names the caller's scope. Only its own servers believe it.
inline constexpr const char* kScopeHeader = "X-Reprise-Scope";

// Decides whom to let in, and in which scope. It takes the values of headers, empty where one is
// absent. Immutable, so any thread may call it.
class Auth {
 public:
  explicit Auth(const ServerOptions& options);

  // A page can point a name of its own at 127.0.0.1, and is then of the same origin as the server.
  bool allows_host(std::string_view host) const;
  bool allows_origin(std::string_view origin, std::string_view host) const;
  // By the key in either header. Empty if the server has keys and neither holds one. Without keys,
  // by the owner's token, or else by the user or the address at the other end of `connection`.
  std::optional<Caller> identify(std::string_view authorization, std::string_view api_key,
                                 const Connection& connection = {}) const;

  // Those of the keys, or the owner's.
  std::vector<Scope> scopes() const;
  // The scope of a server with a single user: that of its only key, or else zero.
  Scope common_scope() const;
  // For the log. Empty unless other machines can use the server without a key, or its users cannot
  // be told apart.
  std::string warning() const;

 private:
  Scope scope_without_key(const Connection& connection) const;

  bool on_loopback_;
  bool is_routed_;
  std::optional<std::string> own_user_;  // empty if the system cannot tell users apart
  bool keys_share_cache_;
  Sha256 owner_token_hash_;
  std::vector<Sha256> key_hashes_;
  std::vector<std::string> hosts_;
  std::vector<std::string> origins_;
};

// The scope of a `cache_salt` within a key's scope. An empty salt is none.
Scope salted(Scope scope, std::string_view salt);

}  // namespace reprise::server
