// Tokens and positions, which every layer uses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace reprise {

// An index into the model's vocabulary, like llama_token. Negative values stand for images: see
// base/image.h.
using Token = std::int32_t;
using Tokens = std::vector<Token>;
using TokenView = std::span<const Token>;

// A place between tokens: position p has p tokens before it. The type also serves for numbers of
// tokens.
using Position = std::int32_t;

// One of libllama's sequences, counted from 0.
using SequenceId = int;

inline Position length(TokenView tokens) {
  return static_cast<Position>(tokens.size());
}

// The tokens between two positions.
inline TokenView slice(TokenView tokens, Position from, Position to) {
  return tokens.subspan(from, to - from);
}

inline Tokens copy_of(TokenView tokens) {
  return {tokens.begin(), tokens.end()};
}

// The number of leading tokens that are the same in both.
inline Position common_prefix(TokenView a, TokenView b) {
  return static_cast<Position>(std::ranges::mismatch(a, b).in1 - a.begin());
}

}  // namespace reprise
