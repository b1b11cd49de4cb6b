#pragma once

#include <string>

#include "base/bytes.h"

namespace reprise {

// Encodes bytes as base64, in the standard alphabet and padded with `=`.
std::string to_base64(ByteView bytes);

}  // namespace reprise
