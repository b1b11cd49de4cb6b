// Decodes the `data:image/png;base64,...` URLs in which clients send images.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace reprise::chat {

// The largest image file that a request may carry, after base64 is decoded.
inline constexpr std::size_t kMostImageBytes = 20 * kMiB;

// Whether `url` starts with "data:", in any case and after any white space.
bool is_data_url(std::string_view url);

// Returns the bytes in a data URL. The base64 may use the standard or the URL-safe alphabet, lack
// its padding, or be broken into lines. The media type is ignored. Throws a kInvalid Error for any
// other text, and for more than kMostImageBytes.
std::string decode_data_url(std::string_view url);

}  // namespace reprise::chat
