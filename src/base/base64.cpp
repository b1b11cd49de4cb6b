#include "base/base64.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace reprise {

std::string to_base64(ByteView bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  // Each group of three bytes gives four digits of six bits. A short last group is padded.
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < count; ++i) {
      group |= std::to_integer<std::uint32_t>(bytes[at + i]) << (16 - (8 * i));
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= count ? kDigits[(group >> (18 - (6 * i))) & 63U] : '=';
    }
  }
  return text;
}

}  // namespace reprise
