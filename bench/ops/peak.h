// Loops that measure the machine's peak rates of reading memory and of multiplying, for each
// instruction set.
#pragma once

#include <cstddef>
#include <span>

namespace reprise::ops {

// Each returns how many bytes it has read, or multiply-adds it has done.
struct PeakLoops {
  double (*read)(std::span<const std::byte> memory);
  double (*multiply_bytes)();
  double (*multiply_floats)();
};

}  // namespace reprise::ops

namespace reprise::kernels {
namespace N_AVX2 {
ops::PeakLoops peak_loops();
}
namespace N_AVX3_DL {
ops::PeakLoops peak_loops();
}
}  // namespace reprise::kernels
