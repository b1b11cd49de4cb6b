#pragma once

#include <cstddef>
#include <span>

namespace reprise {

using ByteView = std::span<const std::byte>;
using ByteRange = std::span<std::byte>;

inline constexpr std::size_t kMiB = std::size_t{1} << 20U;

inline double in_mib(std::size_t bytes) {
  return static_cast<double>(bytes) / kMiB;
}

}  // namespace reprise
