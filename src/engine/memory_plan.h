#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/fit.h"
#include "engine/model_options.h"
#include "engine/options.h"

struct llama_model;

namespace reprise::engine {

// Asks libllama what a model and its context would take, without allocating either.
class MemoryPlan {
 public:
  // `margins` are the bytes to leave free on each GPU in turn; the last one repeats. Throws as
  // loading the model would.
  MemoryPlan(ModelOptions model, EngineOptions engine, std::vector<std::size_t> margins);

  int trained_context() const;
  int layers() const;
  bool has_experts() const;
  bool has_gpu() const;

  // Whether every GPU keeps its margin or, with no GPU, RAM does. The scratch sequence counts.
  // Throws an Error if libllama refuses the options.
  bool fits(const Placement& placement);

 private:
  ModelOptions model_;  // as `weights_` are placed
  EngineOptions engine_;
  std::vector<std::size_t> margins_;
  std::shared_ptr<llama_model> weights_;
};

}  // namespace reprise::engine
