#include "base/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>

namespace reprise {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

std::string Key::hex() const {
  std::string text;
  for (const std::uint64_t half : {high, low}) {
    for (int shift = 60; shift >= 0; shift -= 4) text += "0123456789abcdef"[(half >> shift) & 15U];
  }
  return text;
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

void extend_keys(std::vector<Key>& keys, TokenView tokens) {
  if (keys.empty()) keys.emplace_back();
  while (keys.size() <= tokens.size()) {
    keys.push_back(combine(keys.back(), {0, static_cast<std::uint32_t>(tokens[keys.size() - 1])}));
  }
}

}  // namespace reprise
