#include "chat/data_url.h"

#include <array>
#include <cstdint>
#include <format>

#include "base/ascii.h"
#include "base/error.h"
#include "chat/text.h"

namespace reprise::chat {
namespace {

// The entries of kDigits for white space, and for bytes that base64 does not use.
constexpr std::uint8_t kSkipped = 64;
constexpr std::uint8_t kWrong = 65;

// The 6-bit value of each base64 digit, in both the standard and the URL-safe alphabet.
constexpr std::array<std::uint8_t, 256> kDigits = [] {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<std::uint8_t, 256> digits{};
  digits.fill(kWrong);
  for (std::uint8_t value = 0; const char digit : kAlphabet) digits.at(digit) = value++;
  digits['-'] = digits['+'];
  digits['_'] = digits['/'];
  for (const char space : kWhitespace) digits.at(space) = kSkipped;
  return digits;
}();

[[noreturn]] void refuse(const std::string& problem) {
  throw Error(Error::Kind::kInvalid, problem);
}

std::string decode_base64(std::string_view text) {
  std::string bytes;
  std::uint32_t bits = 0;
  unsigned count = 0;  // how many low bits of `bits` are not yet in `bytes`
  for (const char c : text.substr(0, text.find_last_not_of("= \t\r\n") + 1)) {
    const std::uint8_t digit = kDigits.at(static_cast<unsigned char>(c));
    if (digit == kSkipped) continue;
    if (digit == kWrong) refuse("the image's data is not base64");
    bits = (bits << 6U) | digit;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace

bool is_data_url(std::string_view url) {
  return to_lower(trim_start(url).substr(0, 5)) == "data:";
}

std::string decode_data_url(std::string_view url) {
  const std::size_t comma = url.find(',');
  const std::string_view head = url.substr(0, comma);
  if (comma == std::string_view::npos || to_lower(head.substr(head.rfind(';') + 1)) != "base64") {
    refuse("the image's data URL must be like data:image/png;base64,...");
  }
  std::string bytes = decode_base64(url.substr(comma + 1));
  if (bytes.size() > kMostImageBytes) {
    refuse(std::format("the image is over {} MiB", kMostImageBytes / kMiB));
  }
  return bytes;
}

}  // namespace reprise::chat
