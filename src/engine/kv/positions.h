#pragma once

#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

// Converts a position in one sequence, which in Reprise counts KV cells, to libllama's position.
// The two differ after an image: under M-RoPE an image takes fewer positions than cells. libllama
// does not report how many, so that number is taken from the image's tokens (see base/image.h).
//
// Engine owns one for each sequence, and only the engine's thread calls it.
class Positions {
 public:
  Positions() = default;
  explicit Positions(TokenView tokens) { extend(0, tokens); }

  // Records the images among `tokens`, which the sequence holds from cell `from` on.
  void extend(Position from, TokenView tokens);
  // Forgets the images that end after `end`. The caller must not cut inside an image.
  void cut(Position end);

  // Returns libllama's position for `at`. Throws an Error if `at` lies inside an image.
  Position to_libllama(Position at) const;
  // How many of libllama's positions are taken by the token or image that ends at `at`.
  Position last_width(Position at) const;

 private:
  struct ImageRange {
    Position from = 0;
    Position to = 0;
    Position lag = 0;  // cells minus positions, from this image's end on
  };

  std::vector<ImageRange> images_;
};

}  // namespace reprise::engine
