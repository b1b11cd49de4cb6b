// Hashes, by which cached state, notes and scopes are named.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/tokens.h"

namespace reprise {

// A 128-bit XXH3 hash. Keys are stored on disk, so the way they are made is part of the stored
// format: see docs/cache-format.md.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;
  // The key as 32 lower-case hex digits.
  std::string hex() const;
  // Parses what hex() returns. Any other text gives nothing.
  static std::optional<Key> from_hex(std::string_view text);
};

// Says who may share cached state: nothing is reused or shown across scopes. A scope is a hash of
// the caller's API key or identity, and of the request's `cache_salt`. Zero is the scope of the
// owner of a server that has no API keys, in a request without a salt.
using Scope = Key;

// Whom a request, or a piece of cached state, belongs to.
struct Owner {
  Scope scope;
  // The scope of the API key alone, without a salt. Each tenant gets a fair share of the queue and
  // of the cache.
  Scope tenant;
};

// Makes `key` specific to a scope, so that the same thing has different names in different scopes.
// Scope zero leaves the key unchanged.
Key within(Scope scope, Key key);

Key hash(ByteView bytes);
Key hash(std::string_view text);
// Hashes two keys into one. Their order matters.
Key combine(Key first, Key second);

// Computes a key for each prefix of `tokens`, so that keys[p] names the first p tokens. Keys that
// are already there are kept, and an empty `keys` starts with zero. Each key depends only on the
// key before it and one token, so a prefix has the same key however its state was cut into spans.
void extend_keys(std::vector<Key>& keys, TokenView tokens);

}  // namespace reprise
