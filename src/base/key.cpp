#include "base/key.h"

#include <xxhash.h>

#include <array>
#include <bit>
#include <charconv>
#include <format>

namespace reprise {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

std::string Key::hex() const {
  return std::format("{:016x}{:016x}", high, low);
}

std::optional<Key> Key::from_hex(std::string_view text) {
  if (text.size() != 32) return std::nullopt;
  Key key;
  std::from_chars(text.data(), text.data() + 16, key.high, 16);
  std::from_chars(text.data() + 16, text.data() + 32, key.low, 16);
  return key.hex() == text ? std::optional(key) : std::nullopt;
}

Key hash(ByteView bytes) {
  const XXH128_hash_t value = XXH3_128bits(bytes.data(), bytes.size());
  return {value.high64, value.low64};
}

Key hash(std::string_view text) {
  return hash(std::as_bytes(std::span(text)));
}

Key combine(Key first, Key second) {
  const std::array both{first, second};
  return hash(std::as_bytes(std::span(both)));
}

Key within(Scope scope, Key key) {
  return scope == Scope{} ? key : combine(key, scope);
}

void extend_keys(std::vector<Key>& keys, TokenView tokens) {
  if (keys.empty()) keys.emplace_back();
  while (keys.size() <= tokens.size()) {
    keys.push_back(combine(keys.back(), {0, static_cast<std::uint32_t>(tokens[keys.size() - 1])}));
  }
}

}  // namespace reprise
