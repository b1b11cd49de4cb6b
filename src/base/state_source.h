#pragma once

#include <variant>

#include "base/key.h"
#include "base/os/files.h"

namespace reprise {

// One of the things that a model's state depends on: the content of a file, such as the weights or
// an adapter, or a key that stands for the version of llama.cpp. The engine lists them, and
// storage::ModelFingerprint hashes them into the name under which state is stored.
using StateSource = std::variant<StampedFile, Key>;

}  // namespace reprise
