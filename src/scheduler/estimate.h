#pragma once

#include <algorithm>
#include <array>

namespace reprise::scheduler {

// The median of the last nine measurements. Unlike a mean, it is not moved by an outlier, such as a
// pause of the whole process. Of two middle values it takes the lower. It is not thread-safe.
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

  // Returns 0 before the first measurement.
  double value() const { return value_; }
  double value_or(double guess) const { return count_ > 0 ? value_ : guess; }
  // Returns 0 before the second measurement, because the only one could be an outlier.
  double confirmed_value() const { return count_ >= 2 ? value_ : 0; }

 private:
  std::array<double, 9> samples_{};
  std::size_t count_ = 0;
  double value_ = 0;
};

}  // namespace reprise::scheduler
