#pragma once

#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

// Converts one sequence's Positions, which count KV cells, to libllama's positions. The two differ
// after an image: under M-RoPE an image takes fewer positions than cells, and nothing that libllama
// reports tells how many. Engine owns one for each sequence.
class Positions {
 public:
  Positions() = default;
  explicit Positions(TokenView path) { extend(0, path); }

  // Records the images among `tokens`, which the sequence holds from cell `from` on.
  void extend(Position from, TokenView tokens);
  // Forgets the images that end after `end`.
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
