// WebP, which libmtmd cannot decode.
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

bool is_webp(std::string_view file);

// Of an animation, the first frame. `file` must have passed check_image_size. Throws kInvalid if it
// is damaged.
RgbImage decode_webp(std::string_view file);

}  // namespace reprise::engine
