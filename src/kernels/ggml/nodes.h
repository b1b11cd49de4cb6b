#pragma once

#include "kernels/ggml/hook.h"

namespace reprise::kernels {

// Computes the nodes of ggml's graphs with the kernels of instruction_set_in_use().
const Hook& node_hook();

}  // namespace reprise::kernels
