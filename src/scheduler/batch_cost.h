#pragma once

#include "base/tokens.h"
#include "scheduler/estimate.h"

namespace reprise::scheduler {

// Models the time of a prefill batch as a fixed part plus a part for each token. The fixed part is
// large when weights in RAM are sent to a GPU for every batch.
//
// CostModel owns it, and only the engine's thread uses it.
class BatchCost {
 public:
  // Records that prefilling one prompt from position `from` to `to` took `batches` batches, and
  // `seconds` in all.
  void add(Position from, Position to, int batches, double seconds);

  // The fixed part, in seconds. It is 0 until one prompt has had consecutive batches of clearly
  // different sizes.
  double fixed() const { return fixed_.value(); }
  // Returns how many tokens a batch can have if it is to take about `pause` seconds. The batch is
  // made longer if the fixed part would be over a fifth of its time. The result is at most `most`,
  // and is `most` before any batch has been measured.
  Position tokens_for(double pause, Position most) const;

 private:
  struct Sample {
    Position end = 0;    // the position after the last batch
    double tokens = 0;   // the mean for one batch
    double seconds = 0;  // the mean for one batch
  };

  Sample last_;
  Estimate fixed_;
};

}  // namespace reprise::scheduler
