// Names for raw bytes and their sizes.
#pragma once

#include <cstddef>
#include <span>

namespace reprise {

using ByteView = std::span<const std::byte>;  // read-only bytes that someone else owns
using ByteRange = std::span<std::byte>;       // writable bytes that someone else owns

inline constexpr std::size_t kMiB = std::size_t{1} << 20U;

inline double in_mib(std::size_t bytes) {
  return static_cast<double>(bytes) / kMiB;
}

}  // namespace reprise
