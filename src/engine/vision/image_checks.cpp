#include "engine/vision/image_checks.h"

#include <algorithm>
#include <format>
#include <string>

#include "base/error.h"
#include "engine/vision/decode_image.h"

namespace reprise::engine {
namespace {

// Each scan of a progressive JPEG makes the decoder walk the whole image, yet may take only a dozen
// bytes of the file. Encoders write about ten scans. The limit is far higher, because this counts
// the bytes that start a scan, and those also occur by chance in metadata.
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

std::int64_t check_image(std::string_view file) {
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
  if (image_format(file) == ImageFormat::kJpeg) check_jpeg_scans(file);
  return width * height;
}

}  // namespace reprise::engine
