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

using Sha256 = std::array<unsigned char, 32>;

// Who sent a request.
struct Caller {
  // Callers share cached state only if they have the same scope.
  Scope scope;
  // Identifies the caller's API key for fair shares, even if all keys share one scope. Empty unless
  // the server has several keys.
  std::optional<Scope> quota_key;
  // Whether the caller may see stored prompt text. That takes an API key or, on a server without
  // keys, the owner's token.
  bool is_owner = false;
};

// Where a request came from.
struct Connection {
  Endpoint remote;
  Endpoint local;
  std::string routed_scope;  // the value of kScopeHeader
};

// A router passes the caller's scope to a model's server in this header. Only a server that listens
// on a router's private socket trusts it.
inline constexpr const char* kScopeHeader = "X-Reprise-Scope";

// Decides which requests to let in, and which cache scope each belongs to. It takes the values of
// headers, with "" for an absent one, and auth_http.h connects it to HTTP.
//
// Listener owns it. It is immutable, so any thread may call it.
class Auth {
 public:
  explicit Auth(const ServerOptions& options);

  // Guards a server on loopback against DNS rebinding: a web page could point its own name at
  // 127.0.0.1, and would then have the same origin as the server.
  bool allows_host(std::string_view host) const;
  // Allows no origin, a local one, the server's own, and those in --cors-origins.
  bool allows_origin(std::string_view origin, std::string_view host) const;
  // Identifies the caller by the API key in either header. Returns nothing if the server has keys
  // and neither header holds one of them. A server without keys lets everybody in, and goes by the
  // owner's token, or else by the user or address at the other end of `connection`. It throws an
  // Error if that is needed, and the caller has hung up too soon to be identified.
  std::optional<Caller> identify(std::string_view authorization, std::string_view api_key,
                                 const Connection& connection = {}) const;

  // Returns the scopes of all API keys, or the owner's scope if there are no keys.
  std::vector<Scope> scopes() const;
  // The default scope of a server with a single user: that of its only key, or else the zero scope.
  Scope common_scope() const;
  // Returns a warning for the log if other machines can use the server without a key, or if its
  // local users cannot be told apart. Otherwise returns "".
  std::string warning() const;

 private:
  Scope scope_without_key(const Connection& connection) const;

  bool on_loopback_;
  bool is_routed_;
  // The user who runs the server. Set only if callers are told apart by their user.
  std::optional<std::string> own_user_;
  bool keys_share_cache_;
  Sha256 owner_token_hash_;
  std::vector<Sha256> key_hashes_;
  std::vector<std::string> hosts_;
  std::vector<std::string> origins_;
};

// Derives the scope for a request's `cache_salt` from its caller's scope. An empty salt leaves the
// scope unchanged.
Scope salted(Scope scope, std::string_view salt);

}  // namespace reprise::server
