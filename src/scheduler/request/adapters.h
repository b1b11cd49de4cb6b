#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "scheduler/request/scales.h"

namespace reprise::engine {
class Model;
}

namespace reprise::scheduler {

// Describes the loaded LoRA adapters, and keeps the default scales, which apply to a request that
// gives none. EngineClient owns it, and any thread may call it.
class Adapters {
 public:
  // What the API shows of one adapter. The task name and the prompt prefix are from its metadata.
  struct Card {
    std::string path;
    std::string task_name;
    std::string prompt_prefix;
    float first_scale = 1;  // the scale that the command line gave it
  };

  explicit Adapters(const engine::Model& model);

  const std::vector<Card>& cards() const { return cards_; }
  // Takes one scale for each card, and normalises them so that equal scales hash to the same scope.
  // The command line's scales become empty, and -0 becomes 0.
  Scales canonical(std::vector<float> each) const;

  Scales defaults() const;
  void set_defaults(Scales scales);

 private:
  std::vector<Card> cards_;
  mutable std::mutex mutex_;
  Scales defaults_;
};

}  // namespace reprise::scheduler
