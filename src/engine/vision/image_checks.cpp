#include "engine/vision/image_checks.h"

#include <vendor/stb/stb_image.h>
#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <format>
#include <memory>
#include <ranges>
#include <string>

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

// The tag's value, from 1 to 8, in the first directory of the TIFF data that EXIF is.
std::int64_t exif_orientation(std::string_view tiff) {
  constexpr std::int64_t kOrientation = 0x0112;
  constexpr std::size_t kEntryBytes = 12;
  const auto number = tiff.starts_with("II") ? little_endian : big_endian;
  const std::size_t directory = number(tiff, 4, 4);
  for (std::size_t i = 0, count = number(tiff, directory, 2); i < count; ++i) {
    const std::size_t entry = directory + 2 + (i * kEntryBytes);
    if (number(tiff, entry, 2) == kOrientation) return number(tiff, entry + 8, 2);
  }
  return 1;
}

// The oldest header has short fields. In the others a negative height means top row first.
Size bmp_size(std::string_view file) {
  if (little_endian(file, 14, 4) == 12)
    return {little_endian(file, 18, 2), little_endian(file, 20, 2)};
  const std::int64_t height = static_cast<std::int32_t>(little_endian(file, 22, 4));
  return {little_endian(file, 18, 4), std::abs(height)};
}

Size webp_size(std::string_view file) {
  int width = 0;
  int height = 0;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(file.data());
  if (WebPGetInfo(bytes, file.size(), &width, &height) == 0) {
    throw Error(Error::Kind::kInvalid, "the image is damaged");
  }
  return {width, height};
}

Size image_size(std::string_view file) {
  if (file.starts_with("\x89PNG") && bytes_at(file, 12, 4) == "IHDR") {
    return {big_endian(file, 16, 4), big_endian(file, 20, 4)};
  }
  if (file.starts_with("\xFF\xD8")) return jpeg_size(file);
  if (file.starts_with("GIF8")) return {little_endian(file, 6, 2), little_endian(file, 8, 2)};
  if (file.starts_with("BM")) return bmp_size(file);
  if (is_webp(file)) return webp_size(file);
  throw Error(Error::Kind::kInvalid, "the image is not a PNG, JPEG, WebP, GIF or BMP");
}

// The decoder keeps all that a PNG's data inflates to, up to 4 GiB, whatever its header says.
void check_png_data(std::string_view file) {
  constexpr std::size_t kFrame = 12;  // a chunk's length, name and checksum
  std::string data;
  for (std::size_t at = 8; at + kFrame <= file.size(); at += kFrame + big_endian(file, at, 4)) {
    const std::string_view name = bytes_at(file, at + 4, 4);
    if (name == "IEND") break;
    if (name == "IDAT") data += file.substr(at + 8, big_endian(file, at, 4));
    // Apple's variant, which the decoder inflates in another way.
    if (name == "CgBI") throw Error(Error::Kind::kInvalid, "the image is damaged");
  }
  constexpr std::array kChannels{1, 1, 3, 1, 2, 1, 4, 1};  // by colour type
  const auto [width, height] = image_size(file);
  const std::int64_t bits = std::min<std::int64_t>(big_endian(file, 24, 1), 16) *
                            kChannels.at(big_endian(file, 25, 1) % 8);
  // Each row of each interlacing pass has a byte more, and some encoders add padding.
  const std::int64_t most = (((width * bits / 8) + 16) * height) + (std::int64_t{1} << 20U);
  const auto inflated = std::make_unique_for_overwrite<char[]>(most);  // NOLINT(*-c-arrays)
  if (stbi_zlib_decode_buffer(inflated.get(), static_cast<int>(most), data.data(),
                              static_cast<int>(data.size())) < 0) {
    throw Error(Error::Kind::kInvalid, "the image is damaged");
  }
}

// Each scan of a progressive JPEG walks the whole image, and may be a dozen bytes. Encoders write
// about ten. The marker's bytes also occur by chance in metadata.
void check_jpeg_scans(std::string_view file) {
  constexpr int kMostScans = 500;
  constexpr std::string_view kScan = "\xFF\xDA";
  int scans = 0;
  for (auto at = file.find(kScan); at != std::string_view::npos; at = file.find(kScan, at + 1)) {
    if (++scans <= kMostScans) continue;
    throw Error(Error::Kind::kInvalid, std::format("the image has over {} scans", kMostScans));
  }
}

}  // namespace

std::int64_t check_image_size(std::string_view file) {
  const auto [width, height] = image_size(file);
  const auto refuse = [size = std::format("{} by {}", width, height)](const std::string& why) {
    return Error(Error::Kind::kInvalid, std::format("the image is {} pixels, {}", size, why));
  };
  if (std::min(width, height) <= 0 || std::max(width, height) > kLongestImageSide ||
      width * height > kMostImagePixels) {
    throw refuse(std::format("and may have from 1 to {} on a side and {} in all", kLongestImageSide,
                             kMostImagePixels));
  }
  if (width * height > std::max(kUsualImagePixels, kMostPixelsPerByte * std::ssize(file))) {
    throw refuse(std::format("too many for a file of {} bytes; scale it down", file.size()));
  }
  return width * height;
}

bool is_webp(std::string_view file) {
  return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
}

Orientation image_orientation(std::string_view file) try {
  constexpr std::string_view kExif("Exif\0\0", 6);
  if (!file.starts_with("\xFF\xD8")) return {};
  // Metadata comes first, in segments whose markers start at this one.
  constexpr std::int64_t kFirstMetadata = 0xFFE0;
  for (std::size_t at = 2; big_endian(file, at, 2) >= kFirstMetadata;) {
    const std::size_t size = big_endian(file, at + 2, 2);
    const std::string_view segment = bytes_at(file, at + 4, std::max<std::size_t>(size, 2) - 2);
    at += 2 + size;
    if (!segment.starts_with(kExif)) continue;
    const std::int64_t tag = exif_orientation(segment.substr(kExif.size()));
    return {.mirrors_x = tag == 2 || tag == 3 || tag == 7 || tag == 8,
            .mirrors_y = tag == 3 || tag == 4 || tag == 6 || tag == 7,
            .transposes = tag >= 5 && tag <= 8};
  }
  return {};
} catch (const Error&) {
  return {};
}

void check_image_data(std::string_view file) {
  if (file.starts_with("\x89PNG")) check_png_data(file);
  if (file.starts_with("\xFF\xD8")) check_jpeg_scans(file);
}

}  // namespace reprise::engine
