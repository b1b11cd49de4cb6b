// What computed a piece of state. Stored entries record it, so that a later release can disown the
// state of a back end, or of one version of the kernels, that turns out to be faulty.
#pragma once

#include <cstdint>

namespace reprise {

// A set of the bits below. It is part of the stored format, so a bit never changes its meaning. A
// release that changes a kernel's results gives that instruction set the next free bit.
using Producers = std::uint32_t;

namespace producer {

inline constexpr Producers kUnrecorded = 1U << 0U;  // an entry that has no bits
inline constexpr Producers kGgmlCpu = 1U << 1U;
inline constexpr Producers kCuda = 1U << 2U;
inline constexpr Producers kMetal = 1U << 3U;
inline constexpr Producers kRocm = 1U << 4U;
inline constexpr Producers kVulkan = 1U << 5U;
inline constexpr Producers kRpc = 1U << 6U;
inline constexpr Producers kOtherBackEnd = 1U << 7U;
inline constexpr Producers kAvx2Kernels = 1U << 8U;
inline constexpr Producers kAvx512Kernels = 1U << 9U;

}  // namespace producer
}  // namespace reprise
