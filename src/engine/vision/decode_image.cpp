// An image's tokens are a hash of its decoded pixels, and stored entries are named by those tokens.
// A decoder may therefore be replaced only by one that gives exactly the same pixels. That is why
// there are three:
//
// - PNG goes to Rust's `png` crate, which limits its own memory.
// - JPEG, GIF and BMP go to stb_image, which libmtmd contains. Rust's `image` crate rounds
//   differently in most JPEGs and in 16-bit BMPs. It also treats a BMP's fourth byte and a GIF's
//   background differently.
// - WebP goes to libwebp. The `image` crate decodes a frame that exceeds the declared size before
//   it refuses the frame, which would defeat the limits of image_checks.h.
//
// Each format's size comes from the library that decodes it, so the two cannot disagree.
#include "engine/vision/decode_image.h"

#include <reprise_rust.h>
#include <vendor/stb/stb_image.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "base/error.h"

namespace reprise::engine {
namespace {

Error damaged_image() {
  return {Error::Kind::kInvalid, "the image is damaged"};
}

const std::uint8_t* unsigned_bytes(std::string_view file) {
  return reinterpret_cast<const std::uint8_t*>(file.data());
}

// The steps that make the stored pixels upright, in the order in which they are applied.
struct Orientation {
  bool mirrors_x = false;
  bool mirrors_y = false;
  bool transposes = false;
};

// A JPEG whose EXIF data is missing or damaged counts as upright.
Orientation jpeg_orientation(std::string_view file) {
  std::string reason;
  const int tag = reprise_jpeg_orientation(rust::borrow(file), rust::sink_to(reason));
  return {.mirrors_x = tag == 2 || tag == 3 || tag == 7 || tag == 8,
          .mirrors_y = tag == 3 || tag == 4 || tag == 6 || tag == 7,
          .transposes = tag >= 5};
}

// Blends the pixels onto white, and moves each to its upright place.
RgbImage upright_on_white(const unsigned char* rgba, std::uint32_t width, std::uint32_t height,
                          Orientation orientation = {}) {
  RgbImage image{width, height, std::vector<unsigned char>(std::size_t{3} * width * height)};
  if (orientation.transposes) std::swap(image.width, image.height);
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x, rgba += 4) {
      std::size_t column = orientation.mirrors_x ? width - 1 - x : x;
      std::size_t row = orientation.mirrors_y ? height - 1 - y : y;
      if (orientation.transposes) std::swap(column, row);
      for (std::size_t colour = 0; colour < 3; ++colour) {
        image.pixels[(3 * ((row * image.width) + column)) + colour] =
            255 - ((255 - rgba[colour]) * rgba[3] / 255);
      }
    }
  }
  return image;
}

ImageSize png_size(std::string_view file) {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::string reason;
  if (!reprise_png_size(rust::borrow(file), &width, &height, rust::sink_to(reason))) {
    throw damaged_image();
  }
  return {width, height};
}

RgbImage decode_png(std::string_view file) {
  const auto [width, height] = png_size(file);
  std::vector<unsigned char> rgba(4 * width * height);
  std::string reason;
  if (!reprise_png_decode(rust::borrow(file), rgba.data(), rgba.size(), rust::sink_to(reason))) {
    throw damaged_image();
  }
  return upright_on_white(rgba.data(), width, height);
}

ImageSize webp_size(std::string_view file) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(unsigned_bytes(file), file.size(), &width, &height) == 0) throw damaged_image();
  return {width, height};
}

// libwebp's decoder for animations takes a still image as one frame. It refuses a frame that
// exceeds the canvas, and the canvas has the size that webp_size() reported.
RgbImage decode_webp(std::string_view file) {
  const WebPData data{unsigned_bytes(file), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info{};
  std::uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &info) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) {
    throw damaged_image();
  }
  return upright_on_white(rgba, info.canvas_width, info.canvas_height);
}

ImageSize size_from_stb(std::string_view file) {
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(unsigned_bytes(file), static_cast<int>(file.size()), &width, &height,
                            nullptr) == 0) {
    throw damaged_image();
  }
  // A BMP whose top row comes first declares a negative height.
  return {width, std::abs(std::int64_t{height})};
}

RgbImage decode_with_stb(std::string_view file, Orientation orientation) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(unsigned_bytes(file), static_cast<int>(file.size()), &width, &height,
                            nullptr, STBI_rgb_alpha),
      stbi_image_free);
  if (!rgba) throw damaged_image();
  return upright_on_white(rgba.get(), width, height, orientation);
}

}  // namespace

ImageFormat image_format(std::string_view file) {
  if (file.starts_with("\x89PNG")) return ImageFormat::kPng;
  if (file.starts_with("\xFF\xD8")) return ImageFormat::kJpeg;
  if (file.starts_with("GIF8")) return ImageFormat::kGif;
  if (file.starts_with("BM")) return ImageFormat::kBmp;
  if (file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP") {
    return ImageFormat::kWebp;
  }
  throw Error(Error::Kind::kInvalid, "the image is not a PNG, JPEG, WebP, GIF or BMP");
}

ImageSize image_size(std::string_view file) {
  const ImageFormat format = image_format(file);
  if (format == ImageFormat::kPng) return png_size(file);
  if (format == ImageFormat::kWebp) return webp_size(file);
  return size_from_stb(file);
}

RgbImage decode_image(std::string_view file) {
  const ImageFormat format = image_format(file);
  if (format == ImageFormat::kPng) return decode_png(file);
  if (format == ImageFormat::kWebp) return decode_webp(file);
  const bool is_jpeg = format == ImageFormat::kJpeg;
  return decode_with_stb(file, is_jpeg ? jpeg_orientation(file) : Orientation());
}

}  // namespace reprise::engine
