#pragma once

#include <string>

#include "base/bytes.h"

namespace reprise {

// In the standard alphabet, padded.
std::string to_base64(ByteView bytes);

}  // namespace reprise
