#pragma once

#include <variant>

#include "base/key.h"
#include "base/os/files.h"

namespace reprise {

// One of the things that a model's state depends on: a file's content, or the engine's key.
using StateSource = std::variant<StampedFile, Key>;

}  // namespace reprise
