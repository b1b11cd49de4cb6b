#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "scheduler/request/scales.h"

namespace reprise::engine {
class Model;
}

namespace reprise::scheduler {

// The loaded adapters, and the scales of a request that names none. Any thread may call it.
class Adapters {
 public:
  struct Card {
    std::string path;
    std::string task_name;
    std::string prompt_prefix;
    float first_scale = 1;  // the command line's
  };

  explicit Adapters(const engine::Model& model);

  const std::vector<Card>& cards() const { return cards_; }
  // One scale for each card, in the one spelling that equal scales share.
  Scales canonical(std::vector<float> each) const;

  Scales defaults() const;
  void set_defaults(Scales scales);

 private:
  std::vector<Card> cards_;
  mutable std::mutex mutex_;
  Scales defaults_;
};

}  // namespace reprise::scheduler
