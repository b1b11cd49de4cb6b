#pragma once

#include <cstdint>
#include <string_view>

namespace reprise::engine {

inline constexpr std::int64_t kLongestImageSide = 16'384;
inline constexpr std::int64_t kMostImagePixels = std::int64_t{8192} * 8192;

// Throws kInvalid unless `file` opens as a PNG, JPEG, GIF or BMP within those limits. libmtmd has
// no way to ask: it decodes any size, and takes other bytes for sound or video.
void check_image_size(std::string_view file);

}  // namespace reprise::engine
