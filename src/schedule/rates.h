#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace reprise::schedule {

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
  // Whether one bad measurement cannot be the value.
  bool is_settled() const { return count_ >= 2; }

 private:
  std::array<double, 9> samples_{};
  std::size_t count_ = 0;
  double value_ = 0;
};

// What things cost on this machine, in seconds, as measured while serving.
struct Rates {
  Estimate prompt_token;  // in a batch of some size
  Estimate reply_step;    // one token for each running reply
  Estimate checkpoint;    // saving one
  Estimate copied_byte;   // of a span, in or out
  Estimate fetched_byte;  // from the disk into a sequence
  Estimate bucket_byte;   // the same from the bucket
  Estimate bucket_lookup;
};

}  // namespace reprise::schedule
