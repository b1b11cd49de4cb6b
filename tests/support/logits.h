#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace reprise::testing {

using Logits = std::vector<float>;

// The widest difference between two rows of logits. It is infinite if either has a NaN.
inline float gap(const Logits& a, const Logits& b) {
  float widest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b.at(i)) continue;  // equal infinities too, whose difference is NaN
    const float apart = std::abs(a[i] - b[i]);
    widest = std::isnan(apart) ? INFINITY : std::max(widest, apart);
  }
  return widest;
}

}  // namespace reprise::testing
