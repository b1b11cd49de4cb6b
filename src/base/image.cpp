#include "base/image.h"

#include <algorithm>
#include <cstdint>

namespace reprise {
namespace {

// The bits of an image's token: three flags, and then a part of the hash.
constexpr std::uint32_t kIsImage = 1U << 31U;          // the sign bit
constexpr std::uint32_t kContinues = 1U << 30U;        // on every cell but the first
constexpr std::uint32_t kTakesNoPosition = 1U << 29U;  // on the cells beyond `positions`
constexpr std::uint32_t kHashBits = kTakesNoPosition - 1;

bool has(Token token, std::uint32_t flag) {
  return is_image(token) && (static_cast<std::uint32_t>(token) & flag) != 0;
}

// Whether a cut at `at` would split an image.
bool is_inside_image(TokenView tokens, Position at) {
  return at > 0 && at < length(tokens) && continues_image(tokens[at]);
}

}  // namespace

Tokens image_tokens(Key content, Position cells, Position positions) {
  Key key =
      combine(content, {static_cast<std::uint64_t>(cells), static_cast<std::uint64_t>(positions)});
  Tokens tokens;
  for (Position cell = 0; cell < cells; ++cell) {
    // Hashing again gives each cell other bits of the hash.
    key = combine(key, content);
    const std::uint32_t flags =
        kIsImage | (cell > 0 ? kContinues : 0U) | (cell >= positions ? kTakesNoPosition : 0U);
    tokens.push_back(static_cast<Token>(flags | (key.low & kHashBits)));
  }
  return tokens;
}

bool continues_image(Token token) {
  return has(token, kContinues);
}

Position count_positions(TokenView tokens) {
  return static_cast<Position>(
      std::ranges::count_if(tokens, [](Token token) { return !has(token, kTakesNoPosition); }));
}

Position cut_before(TokenView tokens, Position at) {
  while (is_inside_image(tokens, at)) --at;
  return at;
}

Position cut_after(TokenView tokens, Position at) {
  while (is_inside_image(tokens, at)) ++at;
  return at;
}

Position next_image(TokenView tokens, Position from) {
  return static_cast<Position>(std::ranges::find_if(tokens.subspan(from), is_image) -
                               tokens.begin());
}

Position span_end(TokenView tokens, Position from, Position limit) {
  const Position cut = cut_before(tokens, limit);
  return cut > from ? cut : cut_after(tokens, limit);
}

}  // namespace reprise
