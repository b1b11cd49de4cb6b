#include "engine/kv/positions.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/image.h"

namespace reprise::engine {

void Positions::extend(Position from, TokenView tokens) {
  for (Position start = next_image(tokens, 0); start < length(tokens);) {
    const Position end = cut_after(tokens, start + 1);
    const Position lag = end - start - count_positions(slice(tokens, start, end));
    images_.push_back({from + start, from + end, lag + (images_.empty() ? 0 : images_.back().lag)});
    start = next_image(tokens, end);
  }
}

void Positions::cut(Position end) {
  std::erase_if(images_, [&](const ImageRange& image) { return image.to > end; });
}

Position Positions::to_libllama(Position at) const {
  const auto later = std::ranges::upper_bound(images_, at, {}, &ImageRange::to);
  if (later != images_.end() && later->from < at) throw Error::failed("an image cannot be cut");
  return later == images_.begin() ? at : at - std::prev(later)->lag;
}

Position Positions::last_width(Position at) const {
  const auto image = std::ranges::find(images_, at, &ImageRange::to);
  return image == images_.end() ? 1 : to_libllama(at) - to_libllama(image->from);
}

}  // namespace reprise::engine
