// An image in a prompt is a run of negative tokens, one for each of its cells. They are made from
// a hash of its content, so whatever compares or stores tokens does the same for images.
//
// An image is read whole: no span, checkpoint, batch or resume point lies inside one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/key.h"
#include "base/tokens.h"

namespace reprise {

// Each cell holds 29 bits of the hash, so this many hold all 128.
inline constexpr Position kFewestImageCells = 5;

// Under M-RoPE an image takes fewer of libllama's `positions` than it has `cells`. Stored entries
// hold these tokens, so how they are made is part of the format.
Tokens image_tokens(Key content, Position cells, Position positions);

inline bool is_image(Token token) {
  return token < 0;
}
// Whether it is a cell of an image, and not the first.
bool continues_image(Token token);
// How many of libllama's positions they take.
Position count_positions(TokenView tokens);

// `at`, unless it lies inside an image: then that image's start, or its end.
Position cut_before(TokenView tokens, Position at);
Position cut_after(TokenView tokens, Position at);
// The start of the first image from `from` on, or the end of the tokens.
Position next_image(TokenView tokens, Position from);
// Where a span from `from` ends that should not pass `limit`. It does only if it is one image.
Position span_end(TokenView tokens, Position from, Position limit);

// Gives the bytes of a PNG, a JPEG or the like. An image that is cached never needs them. Any
// thread may call it, and it may throw an Error.
using ImageFile = std::function<std::string()>;
// A prompt's files, by where their tokens end. One may give several images, with text between.
using ImageFiles = std::map<Position, ImageFile>;

}  // namespace reprise
