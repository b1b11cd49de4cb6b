#pragma once

#include <vector>

#include "base/tokens.h"

namespace reprise::engine {

// libllama's positions for one sequence. A Position counts cells, but under M-RoPE an image takes
// fewer positions than cells, and nothing that libllama reports tells how many.
class Positions {
 public:
  Positions() = default;
  explicit Positions(TokenView path) { extend(0, path); }

  // The sequence has these tokens from `from` on.
  void extend(Position from, TokenView tokens);
  // Forgets the images above `end`.
  void cut(Position end);

  // Throws an Error for a place inside an image.
  Position of(Position at) const;
  // How many positions the token or image takes that ends at `at`.
  Position last_width(Position at) const;

 private:
  struct ImageRange {
    Position from = 0;
    Position to = 0;
    Position lag = 0;  // of positions behind cells, from its end on
  };

  std::vector<ImageRange> images_;
};

}  // namespace reprise::engine
