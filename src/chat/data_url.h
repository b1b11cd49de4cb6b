#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace reprise::chat {

inline constexpr std::size_t kMostImageBytes = 20 * kMiB;

bool is_data_url(std::string_view url);

// The bytes in a data URL. Its base64 may be of either alphabet, unpadded or in lines, and its
// media type does not matter. Throws kInvalid for anything else, and past kMostImageBytes.
std::string decode_data_url(std::string_view url);

}  // namespace reprise::chat
