// Gathers the kernels into one table. Like them, this is compiled once for each instruction set.
// operations.h says what each operation computes.
#include "kernels/simd/kernel_set.h"

namespace reprise::kernels::HWY_NAMESPACE {

KernelSet kernel_set() {
  return {matmul_kernel(), attention_kernel(), delta_net_kernel(), append_history_kernel(),
          convolution_kernel()};
}

}  // namespace reprise::kernels::HWY_NAMESPACE
