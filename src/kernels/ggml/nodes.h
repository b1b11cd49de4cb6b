#pragma once

#include "kernels/ggml/hook.h"

namespace reprise::kernels {

// Returns the hook that computes the nodes of ggml's graphs with the kernels of
// instruction_set_in_use(). Pass it to reprise_add_hook().
const Hook& node_hook();

}  // namespace reprise::kernels
