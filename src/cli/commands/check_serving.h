// Whether the paths that serving takes agree with a plain run, and that with ggml's on the CPU.
//
// Each run is made to write the same reply, and gives its tokens' log-probabilities. Rounding moves
// those by an amount that depends on the model, so the bound comes from a control: the same reply
// after another prompt.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tokens.h"
#include "scheduler/options.h"

namespace reprise::engine {
class Model;
}

namespace reprise::cli {

// A gap is the root mean square of the differences from the plain run's log-probabilities.
struct ServingGaps {
  struct Path {
    std::string name;  // in JSON
    std::string description;
    std::optional<double> gap;  // empty if the run failed, or did not take that path
  };

  double control = 0;
  std::vector<Path> paths;

  double bound() const { return control / 4; }
  bool agrees(const Path& path) const { return path.gap && *path.gap < bound(); }
  bool all_agree() const;
};

// `text` has at least 64 tokens. This loads the model a second time for the CPU, and leaves
// Reprise's kernels switched off.
ServingGaps compare_serving_paths(const engine::Model& model, scheduler::SchedulerOptions options,
                                  TokenView text);

}  // namespace reprise::cli
