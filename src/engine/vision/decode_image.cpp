#include "engine/vision/decode_image.h"

#include <vendor/stb/stb_image.h>
#include <webp/demux.h>

#include <cstddef>
#include <memory>
#include <utility>

#include "base/error.h"
#include "engine/vision/image_checks.h"

namespace reprise::engine {
namespace {

RgbImage flatten(const unsigned char* rgba, std::uint32_t width, std::uint32_t height,
                 Orientation decoder_permit = {}) {
  RgbImage image{width, height, std::vector<unsigned char>(std::size_t{3} * width * height)};
  if (decoder_permit.transposes) std::swap(image.width, image.height);
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x, rgba += 4) {
      std::size_t column = decoder_permit.mirrors_x ? width - 1 - x : x;
      std::size_t row = decoder_permit.mirrors_y ? height - 1 - y : y;
      if (decoder_permit.transposes) std::swap(column, row);
      for (std::size_t colour = 0; colour < 3; ++colour) {
        image.pixels[(3 * ((row * image.width) + column)) + colour] =
            255 - ((255 - rgba[colour]) * rgba[3] / 255);
      }
    }
  }
  return image;
}

// The decoder of animations takes a still image as one frame, and refuses a frame that exceeds the
// canvas, whose size is the one that was checked.
RgbImage decode_webp(std::string_view file) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info{};
  std::uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &info) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) {
    throw Error(Error::Kind::kInvalid, "the image is damaged");
  }
  return flatten(rgba, info.canvas_width, info.canvas_height);
}

}  // namespace

RgbImage decode_image(std::string_view file) {
  if (is_webp(file)) return decode_webp(file);
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(file.data()),
                            static_cast<int>(file.size()), &width, &height, nullptr,
                            STBI_rgb_alpha),
      stbi_image_free);
  if (!rgba) throw Error(Error::Kind::kInvalid, "the image is damaged");
  return flatten(rgba.get(), width, height, image_orientation(file));
}

}  // namespace reprise::engine
