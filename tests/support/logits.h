#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace reprise::testing {

using Logits = std::vector<float>;

inline float gap(const Logits& a, const Logits& b) {
  float widest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) widest = std::max(widest, std::abs(a[i] - b.at(i)));
  return widest;
}

}  // namespace reprise::testing
