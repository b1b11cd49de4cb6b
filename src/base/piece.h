#pragma once

#include <cstdint>

namespace reprise {

// Names a span or a checkpoint for as long as the process runs.
enum class BlockId : std::uint64_t {};

}  // namespace reprise
