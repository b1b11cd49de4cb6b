#pragma once

#include <cstdint>
#include <string_view>

namespace reprise::engine {

inline constexpr std::int64_t kLongestImageSide = 16'384;
inline constexpr std::int64_t kMostImagePixels = std::int64_t{8192} * 8192;
// An image with more pixels than a 5K screen needs a byte for every so many. A PNG of one colour
// with transparency has that, so no screenshot or photo has less.
inline constexpr std::int64_t kUsualImagePixels = std::int64_t{4096} * 4096;
inline constexpr std::int64_t kMostPixelsPerByte = 256;

// Gives the number of pixels. Throws kInvalid unless `file` opens as a PNG, JPEG, WebP, GIF or BMP
// within those limits. libmtmd has no way to ask: it decodes any size, and takes other bytes for
// sound or video.
std::int64_t check_image_size(std::string_view file);

// Throws kInvalid for a file that has passed that check, but would take the decoder far more memory
// or time than its pixels need. It takes up to 8 bytes a pixel itself.
void check_image_data(std::string_view file);

bool is_webp(std::string_view file);

// What makes the stored pixels upright, in this order.
struct Orientation {
  bool mirrors_x = false;
  bool mirrors_y = false;
  bool transposes = false;
};

// From a JPEG's EXIF data. Where that is missing or damaged, nothing changes.
Orientation image_orientation(std::string_view file);

}  // namespace reprise::engine
