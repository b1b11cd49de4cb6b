// Says which back ends and kernels computed a piece of state. All back ends share one cache, and
// each stored entry records its producers. So a later release can refuse the state of a back end,
// or of one version of the kernels, that turns out to be faulty, and keep the rest.
#pragma once

#include <cstdint>

namespace reprise {

// A set of the bits in namespace `producer`. It is part of the stored format, so a bit never
// changes its meaning. A release that changes a kernel's results gives that instruction set the
// next free bit.
using Producers = std::uint32_t;

namespace producer {

inline constexpr Producers kUnrecorded = 1U << 0U;  // the entry was stored with no bits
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
