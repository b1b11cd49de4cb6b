// The limits on an image file that a request may send. Projector::prepare applies them before it
// decodes the file, because a small file can declare an image that takes gigabytes or minutes.
// libmtmd cannot do this: it decodes any size, and takes unknown bytes for sound or video.
#pragma once

#include <cstdint>
#include <string_view>

namespace reprise::engine {

inline constexpr std::int64_t kLongestImageSide = 16'384;
inline constexpr std::int64_t kMostImagePixels = std::int64_t{8192} * 8192;
// An image with more pixels than this, which is more than a 5K screen has, must have one byte of
// file for every kMostPixelsPerByte pixels. Even a PNG of one colour with transparency has that
// many bytes, so no screenshot or photo is refused.
inline constexpr std::int64_t kUsualImagePixels = std::int64_t{4096} * 4096;
inline constexpr std::int64_t kMostPixelsPerByte = 256;

// Returns the image's number of pixels. Throws a kInvalid Error unless `file` is a PNG, JPEG, WebP,
// GIF or BMP within the limits. Any thread may call it.
std::int64_t check_image(std::string_view file);

}  // namespace reprise::engine
