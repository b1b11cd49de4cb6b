// The part of `reprise check` that tests the server's different ways of computing a reply: beside
// another request, with drafts, and after a restore from the disk. Each must agree with a plain run
// of the request alone, and the plain run must agree with ggml's own kernels on the CPU.
//
// Every run is forced to generate the same reply, and the log-probabilities of its tokens are
// compared. Rounding moves those by an amount that depends on the model. So the tolerance comes
// from a control, which generates the same reply after a different prompt.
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
  // One way of computing the reply.
  struct Path {
    std::string name;  // its key in the JSON report
    std::string description;
    // Empty if the run failed, or did not use the feature that it was meant to test.
    std::optional<double> gap;
  };

  double control = 0;  // the gap after a wrong prompt
  std::vector<Path> paths;

  double bound() const { return control / 4; }
  bool agrees(const Path& path) const { return path.gap && *path.gap < bound(); }
  bool all_agree() const;
};

// `text` must have at least 64 tokens. This loads the model a second time for the CPU run, and
// leaves Reprise's own CPU kernels switched off in this process.
ServingGaps compare_serving_paths(const engine::Model& model, scheduler::SchedulerOptions options,
                                  TokenView text);

}  // namespace reprise::cli
