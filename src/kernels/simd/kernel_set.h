// The kernels of the instruction set that is being compiled. Each is defined in its own folder.
#pragma once

#include "kernels/operations.h"
#include "kernels/simd/vectors.h"

namespace reprise::kernels::HWY_NAMESPACE {

Kernel<MatMul> matmul_kernel();
Kernel<Attention> attention_kernel();
Kernel<DeltaNet> delta_net_kernel();
Kernel<AppendHistory> append_history_kernel();
Kernel<Convolution> convolution_kernel();

}  // namespace reprise::kernels::HWY_NAMESPACE
