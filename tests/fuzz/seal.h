// No random mutation gets past a 128-bit checksum, so a fuzzer alone would never reach the code
// behind one. The fuzz targets therefore also parse each input with its checksums corrected.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/key.h"

namespace reprise::fuzz {

// Treats `input` as a series of entries, and corrects both checksums of each. With `chains`, each
// entry also gets the key of the tokens before it, as a slot file requires.
inline std::string sealed(std::string_view input, bool chains) {
  // The offsets of the header's fields, from docs/cache-format.md.
  constexpr std::size_t kFromKey = 32;
  constexpr std::size_t kTokenCount = 72;
  constexpr std::size_t kPayloadBytes = 80;
  constexpr std::size_t kPayloadSum = 88;
  constexpr std::size_t kTokens = 104;

  std::string bytes(input);
  Tokens path;
  std::vector keys{Key{}};
  for (std::span<char> rest(bytes); rest.size() >= kTokens + sizeof(Key);) {
    const auto put = [&](std::size_t at, Key key) { std::memcpy(&rest[at], &key, sizeof key); };
    Position count = 0;
    std::uint64_t payload_bytes = 0;
    std::memcpy(&count, &rest[kTokenCount], sizeof count);
    std::memcpy(&payload_bytes, &rest[kPayloadBytes], sizeof payload_bytes);
    const std::size_t token_bytes = std::max(count, 0) * sizeof(Token);
    const std::size_t header_bytes = kTokens + token_bytes + sizeof(Key);
    if (header_bytes > rest.size()) break;

    const ByteView all = std::as_bytes(rest);
    const ByteView tokens = all.subspan(kTokens, token_bytes);
    const ByteView payload = all.subspan(
        header_bytes, std::min<std::uint64_t>(payload_bytes, all.size() - header_bytes));
    if (chains) put(kFromKey, keys.back());
    // A fuzzer's input is small, so the payload is a single chunk.
    put(kPayloadSum, payload.empty() ? Key{} : combine({}, hash(payload)));
    put(kTokens + token_bytes, combine(hash(all.first(kTokens)), hash(tokens)));

    path.resize(path.size() + (token_bytes / sizeof(Token)));
    std::ranges::copy(tokens, std::as_writable_bytes(std::span(path)).last(token_bytes).begin());
    extend_keys(keys, path);
    rest = rest.subspan(header_bytes + payload.size());
  }
  return bytes;
}

}  // namespace reprise::fuzz
