// Checks at start-up that the GPUs and Reprise's CPU kernels compute correctly, so that a faulty
// driver's results are never served or stored. It runs the model's kinds of operation on each, and
// compares the results with those of ggml's reference code.
//
// Call it after the model has loaded, while no other thread uses libllama.
#pragma once

#include <string>
#include <vector>

#include "engine/options.h"

namespace reprise::engine {

class Model;

// The faults that were found. Each string is one line that names a fault and says what to do.
struct SelfTest {
  // Kernels that failed. They have been replaced by the next slower ones, so serving can go on.
  std::vector<std::string> replaced_kernels;
  std::vector<std::string> faulty_gpus;
};

// Throws an Error if a device cannot run the test at all.
SelfTest run_self_test(const Model& model, const EngineOptions& options);

}  // namespace reprise::engine
