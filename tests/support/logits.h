#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace reprise::testing {

using Logits = std::vector<float>;

// The largest difference between two logits of the same token. A NaN on either side counts as an
// infinite difference, because std::max would otherwise drop it and the logits would seem equal.
inline float gap(const Logits& a, const Logits& b) {
  float widest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]) || std::isnan(b.at(i))) return INFINITY;
    if (a[i] != b[i]) widest = std::max(widest, std::abs(a[i] - b[i]));
  }
  return widest;
}

}  // namespace reprise::testing
