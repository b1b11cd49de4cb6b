// The operations that the self-test computes for a model. Only the self-test includes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/device/test_graph.h"
#include "engine/options.h"

namespace reprise::engine {

class Model;

struct TestCase {
  std::string name;  // such as "a product of q4_K weights with 100 tokens"
  std::function<ggml_tensor*(TestGraph&)> build;
  bool has_fp4_weights = false;
};

// Returns matrix products with each type of weights in the model, attention with its types of KV
// cache, and its recurrent operations. Each comes in several batch sizes, because back ends choose
// their kernel by the size.
std::vector<TestCase> test_cases(const Model& model, const EngineOptions& options);

}  // namespace reprise::engine
