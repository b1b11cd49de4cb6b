#include "server/http/auth.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <span>

#include "base/ascii.h"
#include "base/error.h"
#include "chat/text.h"

namespace reprise::server {
namespace {

// Scopes are derived with SHA-256. With a fast hash such as XXH3, a caller could work out a salt
// that lands in another's scope. Scopes are stored, so every string that is hashed in this file is
// part of the cache's format.
Sha256 sha256(const std::string& text) {
  Sha256 out{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), out.data());
  return out;
}

Sha256 hash_of_api_key(std::string_view key) {
  return sha256("reprise key:" + std::string(chat::trim(key)));
}

Scope scope_of(const Sha256& hash) {
  Scope scope;
  for (std::size_t i = 0; i < 8; ++i) {
    scope.high = (scope.high << 8U) | hash[i];
    scope.low = (scope.low << 8U) | hash[i + 8];
  }
  return scope;
}

std::string trimmed_lower(std::string_view text) {
  return to_lower(chat::trim(text));
}

std::string_view without_scheme(std::string_view url) {
  const std::size_t separator = url.find("://");
  return separator == url.npos ? url : url.substr(separator + 3);
}

// Normalises a URL to an Origin as a browser sends it: no path, and no default port.
std::string origin_of(std::string_view url) {
  std::string origin = trimmed_lower(url);
  const std::string_view rest = without_scheme(origin);
  origin.resize(origin.size() - rest.size() + std::min(rest.find('/'), rest.size()));
  if (origin.ends_with(origin.starts_with("https:") ? ":443" : ":80")) {
    origin.resize(origin.rfind(':'));
  }
  return origin;
}

// Returns just the host's name or address, without scheme, port or IPv6 brackets.
std::string host_name_of(std::string_view host) {
  const std::string origin = origin_of(host);
  const std::string_view name = without_scheme(origin);
  if (name.starts_with('[')) return std::string(name.substr(1, name.find(']') - 1));
  return std::string(std::ranges::count(name, ':') == 1 ? name.substr(0, name.find(':')) : name);
}

bool is_loopback(std::string_view name) {
  return name == "localhost" || name.ends_with(".localhost") || name == "::1" ||
         (name.starts_with("127.") && name.find_first_not_of("0123456789.") == name.npos);
}

// Whether this is a name by which containers reach their host. These are safe, because nobody can
// register a name under .internal.
bool is_containers_host(std::string_view name) {
  return name == "host.docker.internal" || name == "host.containers.internal";
}

// Whether the page comes from a program on the caller's own machine: a local web server, or a
// desktop app, which uses a URL scheme of its own. Browser extensions do not count, and nor do
// sandboxed pages, whose origin is "null", because those could be anybody's.
bool is_local_origin(std::string_view origin) {
  constexpr std::array kSchemesOfSites{"ftp", "ws", "wss", "ipfs", "ipns", "hyper", "isolated-app"};
  const std::size_t end = origin.find("://");
  if (end == origin.npos) return false;
  const std::string_view scheme = origin.substr(0, end);
  if (scheme != "http" && scheme != "https") {
    return !scheme.ends_with("extension") && std::ranges::count(kSchemesOfSites, scheme) == 0;
  }
  const std::string name = host_name_of(origin);
  return is_loopback(name) || is_containers_host(name) || name == "0.0.0.0";
}

// Restores a plain IPv4 address. A server that listens on :: sees one as ::ffff:192.0.2.1.
Endpoint unmapped(Endpoint endpoint) {
  constexpr std::string_view kMapped = "::ffff:";
  if (endpoint.address.starts_with(kMapped) && endpoint.address.find('.') != std::string::npos) {
    endpoint.address.erase(0, kMapped.size());
  }
  return endpoint;
}

bool is_listed(const std::vector<std::string>& list, std::string_view item) {
  return std::ranges::any_of(list, [&](const auto& one) { return one == item || one == "*"; });
}

std::optional<Sha256> find_key(std::span<const Sha256> keys, std::string_view authorization,
                               std::string_view api_key) {
  if (trimmed_lower(authorization.substr(0, 7)) == "bearer") authorization.remove_prefix(6);
  for (const std::string_view offered : {authorization, api_key}) {
    // Compare hashes of equal size, and all of them in full, so that timing reveals nothing of a
    // key.
    const Sha256 given = hash_of_api_key(offered);
    bool is_known = false;
    for (const Sha256& key : keys) {
      is_known |= CRYPTO_memcmp(key.data(), given.data(), key.size()) == 0;
    }
    if (is_known && !chat::trim(offered).empty()) return given;
  }
  return std::nullopt;
}

}  // namespace

Auth::Auth(const ServerOptions& options)
    : on_loopback_(is_loopback(host_name_of(options.host))),
      is_routed_(!options.socket.empty()),
      keys_share_cache_(options.keys_share_cache),
      owner_token_hash_(hash_of_api_key(options.owner_token)) {
  if (options.keys.empty() && !is_routed_ && can_tell_users()) own_user_ = own_user();
  for (const std::string& key : options.keys) key_hashes_.push_back(hash_of_api_key(key));
  for (const std::string& host : options.allowed_hosts) hosts_.push_back(host_name_of(host));
  for (const std::string& origin : options.cors_origins) origins_.push_back(origin_of(origin));
}

bool Auth::allows_host(std::string_view host) const {
  const std::string name = host_name_of(host);
  return !on_loopback_ || host.empty() || is_loopback(name) || is_containers_host(name) ||
         is_listed(hosts_, name);
}

bool Auth::allows_origin(std::string_view origin, std::string_view host) const {
  const std::string whole = trimmed_lower(origin);
  const std::string_view site = without_scheme(whole);
  return origin.empty() || is_local_origin(whole) || site == trimmed_lower(host) ||
         is_listed(origins_, whole) || is_listed(origins_, site);
}

std::optional<Caller> Auth::identify(std::string_view authorization, std::string_view api_key,
                                     const Connection& connection) const {
  if (key_hashes_.empty()) {
    if (find_key({&owner_token_hash_, 1}, authorization, api_key)) return Caller{.is_owner = true};
    return Caller{.scope = keys_share_cache_ ? Scope() : scope_without_key(connection)};
  }
  const std::optional<Sha256> key = find_key(key_hashes_, authorization, api_key);
  if (!key) return std::nullopt;
  return Caller{.scope = keys_share_cache_ ? Scope() : scope_of(*key),
                .quota_key = key_hashes_.size() > 1 ? std::optional(scope_of(*key)) : std::nullopt,
                .is_owner = true};
}

// Two people must not share a scope, because the count of reused tokens tells whether a guess at a
// stored prompt is right. The server's own user gets the zero scope, and any other user or address
// a scope of its own. An unidentified caller never gets the zero scope, except on loopback when the
// system cannot identify any user.
//
// A caller who has already hung up cannot be identified, and is refused. Serving it would store its
// prompt in an address's scope, where its user could neither reuse it nor erase it.
Scope Auth::scope_without_key(const Connection& connection) const {
  if (is_routed_) {
    return Key::from_hex(connection.routed_scope).value_or(scope_of(sha256("reprise address:")));
  }
  const Endpoint remote = unmapped(connection.remote);
  const Peer peer = own_user_ ? peer_at(remote, unmapped(connection.local)) : Peer();
  // A connection that has been reset has no address.
  if (peer.is_closed || remote.address.empty())
    throw Error::invalid("connection", "was closed before the server could tell whose it is");
  if (peer.user)
    return peer.user == own_user_ ? Scope() : scope_of(sha256("reprise user:" + *peer.user));
  if (!own_user_ && is_loopback(remote.address)) return {};
  return scope_of(sha256("reprise address:" + remote.address));
}

std::vector<Scope> Auth::scopes() const {
  if (key_hashes_.empty() || keys_share_cache_) return {Scope()};
  std::vector<Scope> all(key_hashes_.size());
  std::ranges::transform(key_hashes_, all.begin(), scope_of);
  return all;
}

Scope Auth::common_scope() const {
  return key_hashes_.size() == 1 && !keys_share_cache_ ? scope_of(key_hashes_.front()) : Scope();
}

std::string Auth::warning() const {
  if (is_routed_ || !key_hashes_.empty()) return "";
  std::string text;
  if (!on_loopback_) {
    text =
        "listening beyond loopback without --api-key: whoever can reach the port can use the model";
    if (keys_share_cache_) text += ", and learn whether the cache has a prompt";
  }
  if (own_user_ || keys_share_cache_) return text;
  return text + (text.empty() ? "" : "; ") +
         "this system does not say which user a connection is from, so all its users share a "
         "cache, and can guess each other's prompts; --api-key keeps them apart";
}

Scope salted(Scope scope, std::string_view salt) {
  if (salt.empty()) return scope;
  return scope_of(sha256("reprise salt:" + scope.hex() + ':' + std::string(salt)));
}

}  // namespace reprise::server
