#pragma once

#include <algorithm>
#include <array>

#include "base/stopwatch.h"

namespace reprise::scheduler {

// The median of recent measurements, which a pause of the whole process does not move.
class Estimate {
 public:
  void add(double sample) {
    samples_.at(count_++ % samples_.size()) = sample;
    auto sorted = samples_;
    const auto known = static_cast<std::ptrdiff_t>(std::min(count_, samples_.size()));
    const auto middle = sorted.begin() + ((known - 1) / 2);
    std::nth_element(sorted.begin(), middle, sorted.begin() + known);
    value_ = *middle;
  }

  // 0 before the first measurement.
  double value() const { return value_; }
  // 0 while one bad measurement could be the value.
  double settled() const { return count_ >= 2 ? value_ : 0; }

 private:
  std::array<double, 9> samples_{};
  std::size_t count_ = 0;
  double value_ = 0;
};

// What things cost on this machine, in seconds, as measured while serving.
struct CostModel {
  const Clock& clock;        // every decision that depends on time reads this one
  Estimate prompt_token;     // in a batch of some size
  Estimate reply_step;       // one token for each running reply
  Estimate checkpoint;       // saving one
  Estimate copied_byte;      // of a span, in or out
  Estimate disk_byte;        // from the disk into a sequence
  Estimate bucket_byte;      // the same from the bucket
  double guessed_token = 0;  // for reports until prompt_token is measured

  Stopwatch start() const { return Stopwatch(clock); }
  double reported_token() const {
    return prompt_token.value() > 0 ? prompt_token.value() : guessed_token;
  }
};

}  // namespace reprise::scheduler
