// Decodes an image file into the pixels that a person would see, for Projector::prepare. libmtmd's
// own decoding is not used, because it lacks WebP, leaves a phone's photo on its side, and shows
// the colour under transparent pixels, which is often black.
//
// Any thread may call these functions. They throw a kInvalid Error for a file that is damaged or of
// another format.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace reprise::engine {

enum class ImageFormat : std::uint8_t { kPng, kJpeg, kWebp, kGif, kBmp };

struct ImageSize {
  std::int64_t width = 0;
  std::int64_t height = 0;
};

struct RgbImage {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::vector<unsigned char> pixels;  // three bytes each, top row first
};

// Recognises the format by the file's first bytes.
ImageFormat image_format(std::string_view file);

// The size that the file's header declares, before any rotation. No pixel is decoded.
ImageSize image_size(std::string_view file);

// Returns the image upright and on a white background. Of an animation it returns the first frame.
// `file` must have passed check_image(), because this sets no limit on the size.
RgbImage decode_image(std::string_view file);

}  // namespace reprise::engine
