#pragma once

#include "base/tokens.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// What a batch of prefill costs: a fixed part, and a part for each token. The fixed part is large
// where weights in RAM are sent to a GPU for every batch.
class BatchCost {
 public:
  // `batches` batches took a prompt from position `from` to `to` in so many seconds.
  void add(Position from, Position to, int batches, double seconds);

  // In seconds. It is 0 until one prompt has had batches of two sizes.
  double fixed() const { return fixed_.value(); }
  // The longest batch that keeps others waiting for about `pause`, or a longer one if the fixed
  // part would then be most of its time. At most `most`, which is also the answer before any batch.
  Position tokens_for(double pause, Position most) const;

 private:
  struct Sample {
    Position end = 0;
    double tokens = 0;   // of each batch
    double seconds = 0;  // the same
  };

  Sample last_;
  Estimate fixed_;
};

}  // namespace reprise::scheduler
