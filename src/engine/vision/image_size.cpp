#include "engine/vision/image_size.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <format>
#include <ranges>

#include "base/error.h"

namespace reprise::engine {
namespace {

struct Size {
  std::int64_t width = 0;
  std::int64_t height = 0;
};

std::string_view bytes_at(std::string_view file, std::size_t at, std::size_t count) {
  if (at + count > file.size()) throw Error(Error::Kind::kInvalid, "the image is cut short");
  return file.substr(at, count);
}

template <typename Bytes>
std::int64_t to_number(const Bytes& highest_first) {
  std::int64_t number = 0;
  for (const char byte : highest_first) number = (number * 256) + static_cast<unsigned char>(byte);
  return number;
}

std::int64_t big_endian(std::string_view file, std::size_t at, std::size_t count) {
  return to_number(bytes_at(file, at, count));
}

std::int64_t little_endian(std::string_view file, std::size_t at, std::size_t count) {
  return to_number(std::views::reverse(bytes_at(file, at, count)));
}

// Segments have a marker and a length, and stray bytes may lie between them.
Size jpeg_size(std::string_view file) {
  constexpr std::int64_t kBaselineFrame = 0xFFC0;
  constexpr std::int64_t kProgressiveFrame = 0xFFC2;
  for (std::size_t at = 2;;) {
    const std::int64_t marker = big_endian(file, at, 2);
    if (marker >= kBaselineFrame && marker <= kProgressiveFrame) {
      return {big_endian(file, at + 7, 2), big_endian(file, at + 5, 2)};
    }
    at += marker < 0xFF00 || marker == 0xFFFF ? 1 : 2 + big_endian(file, at + 2, 2);
  }
}

// The oldest header has short fields. In the others a negative height means top row first.
Size bmp_size(std::string_view file) {
  if (little_endian(file, 14, 4) == 12)
    return {little_endian(file, 18, 2), little_endian(file, 20, 2)};
  const std::int64_t height = static_cast<std::int32_t>(little_endian(file, 22, 4));
  return {little_endian(file, 18, 4), std::abs(height)};
}

Size image_size(std::string_view file) {
  if (file.starts_with("\x89PNG") && bytes_at(file, 12, 4) == "IHDR") {
    return {big_endian(file, 16, 4), big_endian(file, 20, 4)};
  }
  if (file.starts_with("\xFF\xD8")) return jpeg_size(file);
  if (file.starts_with("GIF8")) return {little_endian(file, 6, 2), little_endian(file, 8, 2)};
  if (file.starts_with("BM")) return bmp_size(file);
  throw Error(Error::Kind::kInvalid, "the image is not a PNG, JPEG, GIF or BMP");
}

}  // namespace

void check_image_size(std::string_view file) {
  const auto [width, height] = image_size(file);
  if (std::min(width, height) > 0 && std::max(width, height) <= kLongestImageSide &&
      width * height <= kMostImagePixels) {
    return;
  }
  throw Error(
      Error::Kind::kInvalid,
      std::format("the image is {} by {} pixels, and may have from 1 to {} on a side and {} in all",
                  width, height, kLongestImageSide, kMostImagePixels));
}

}  // namespace reprise::engine
