// How images appear among a prompt's tokens.
//
// An image takes a number of cells, which are slots of the KV cache. In the prompt it is a run of
// negative tokens, one for each cell. They are made from a hash of the image's content, so any code
// that compares or stores tokens does the same for images.
//
// An image is prefilled in one piece. So no cached span, checkpoint or batch may end inside an
// image, and no prompt may resume there.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise {

// Each token holds 29 bits of the image's hash, so it takes this many to hold all 128.
inline constexpr Position kFewestImageCells = 5;

// The tokens that stand for an image whose hash is `content`. `positions` is how far the image
// advances libllama's position counter, which under M-RoPE is less than its `cells`. Stored entries
// hold these tokens, so the way they are made is part of the stored format.
Tokens image_tokens(Key content, Position cells, Position positions);

inline bool is_image(Token token) {
  return token < 0;
}
// Whether the token is a cell of an image other than that image's first.
bool continues_image(Token token);
// How far these tokens advance libllama's position counter. For text it is their number.
Position count_positions(TokenView tokens);

// These return `at` if the tokens may be cut there. If `at` lies inside an image, cut_before()
// returns the image's start, and cut_after() its end.
Position cut_before(TokenView tokens, Position at);
Position cut_after(TokenView tokens, Position at);
// The position of the first image token at or after `from`, or the number of tokens if there is
// none.
Position next_image(TokenView tokens, Position from);
// Where to end a span that starts at `from`: at the last possible cut up to `limit`. If an image
// reaches from `from` to beyond `limit`, the span is that whole image.
Position span_end(TokenView tokens, Position from, Position limit);

// Returns the bytes of an image's file, such as a PNG or a JPEG. It is a function because the bytes
// are not needed if the image's state is cached. Any thread may call it, and it may throw an Error.
using ImageFile = std::function<std::string()>;
// A prompt's image files, each under the position where its tokens end. One file may become several
// images, with text between them.
using ImageFiles = std::map<Position, ImageFile>;

}  // namespace reprise
