// The request shapes of bench/workloads.py, as traces.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "simulate/trace.h"

namespace reprise::simulate {

// The state sizes of the tiny hybrid model that bench/workloads.py uses: 1/128 of Qwen3.6-27B's.
inline constexpr StateShape kTinyHybrid{.token_bytes = 512, .checkpoint_bytes = 1'225'728};

std::vector<std::pair<std::string_view, Trace>> workloads();

}  // namespace reprise::simulate
