#include "engine/vision/webp.h"

#include <webp/demux.h>

#include <algorithm>
#include <cstddef>
#include <memory>

#include "base/error.h"

namespace reprise::engine {

bool is_webp(std::string_view file) {
  return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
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
  const std::size_t count = std::size_t{info.canvas_width} * info.canvas_height;
  RgbImage image{info.canvas_width, info.canvas_height, std::vector<unsigned char>(3 * count)};
  for (std::size_t i = 0; i < count; ++i) std::copy_n(rgba + (4 * i), 3, &image.pixels[3 * i]);
  return image;
}

}  // namespace reprise::engine
