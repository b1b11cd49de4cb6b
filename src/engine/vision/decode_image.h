// An image's file as the pixels that a person sees. libmtmd's own decoder lacks WebP, leaves a
// phone's photo on its side, and shows the colour under transparent pixels, which is often black.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace reprise::engine {

struct RgbImage {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::vector<unsigned char> pixels;  // three bytes each, top row first
};

// Upright, and on white. Of an animation, the first frame. `file` must have passed the checks of
// image_checks.h. Throws kInvalid if it is damaged.
RgbImage decode_image(std::string_view file);

}  // namespace reprise::engine
