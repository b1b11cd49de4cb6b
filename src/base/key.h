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

// A 128-bit hash (XXH3). Keys are stored on disk, so how they are made is part of the format.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;
  std::string hex() const;
  // Empty unless `text` is what hex() gives.
  static std::optional<Key> from_hex(std::string_view text);
};

// Whose state it is. Nothing is shared or shown across scopes. Zero is the owner of a server that
// has no API keys, without a `cache_salt`.
using Scope = Key;

struct Owner {
  Scope scope;
  Scope tenant;  // of the API key alone. Each gets a fair share of the queue and the cache
};

// `key` as a scope sees it. Scope zero leaves it as it is.
Key within(Scope scope, Key key);

Key hash(ByteView bytes);
Key hash(std::string_view text);
// Depends on the order of the two.
Key combine(Key first, Key second);

// Element p of `keys` names the first p tokens, wherever spans were cut. This adds those that are
// missing, up to the end of `tokens`.
void extend_keys(std::vector<Key>& keys, TokenView tokens);

}  // namespace reprise
