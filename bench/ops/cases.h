// The operations that the `ops` benchmark times.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/graph.h"

namespace reprise::ops {

// The work that no kernel can avoid, from which the machine's limit for an operation is computed.
struct Work {
  double bytes = 0;  // of weights, KV or state, which come from RAM
  double byte_products = 0;
  double float_products = 0;
};

struct Case {
  std::string name;
  // Adds one instance of the operation to the graph, with data of its own.
  std::function<Work(Graph& graph, bool is_for_ggml)> add;
};

// The operations of Qwen3.6-35B-A3B, and then other types and shapes of heads.
std::vector<Case> all_cases();

}  // namespace reprise::ops
