// Compares what will compute a model with ggml's reference, before any of its results are served or
// stored. Call it after the model has loaded, while no other thread uses libllama.
#pragma once

#include <string>
#include <vector>

#include "engine/options.h"

namespace reprise::engine {

class Model;

// One line for each fault, which names what is wrong and says what to do.
struct SelfTest {
  // Kernels that failed. They have been replaced by the next slower ones, so serving can go on.
  std::vector<std::string> replaced_kernels;
  std::vector<std::string> faulty_gpus;
};

// Throws an Error if a device cannot run the test at all.
SelfTest run_self_test(const Model& model, const EngineOptions& options);

}  // namespace reprise::engine
