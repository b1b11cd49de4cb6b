#include "engine/sampling/shortlist.h"

#include <llama.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace reprise::engine {
namespace {

// Drops the candidates whose logit is lower than the `count`th highest, and returns that logit.
float keep_highest(std::vector<llama_token_data>& candidates, std::size_t count) {
  std::vector<float> logits(candidates.size());
  std::ranges::transform(candidates, logits.begin(), &llama_token_data::logit);
  const auto last = logits.begin() + static_cast<std::ptrdiff_t>(count - 1);
  std::ranges::nth_element(logits, last, std::greater());
  std::erase_if(candidates, [&](const llama_token_data& one) { return one.logit < *last; });
  return *last;
}

}  // namespace

void shortlist(std::span<const float> logits, std::size_t count,
               std::vector<llama_token_data>& out) {
  // Candidates pile up to this many times `count`, so that the list is seldom trimmed.
  constexpr std::size_t kSlack = 4;
  out.clear();
  float threshold = -INFINITY;
  std::size_t full = kSlack * count;
  for (llama_token token = 0; const float logit : logits) {
    if (logit > threshold) {
      out.push_back({.id = token, .logit = logit, .p = 0});
      if (out.size() == full) {
        threshold = keep_highest(out, count);
        full = kSlack * out.size();  // ties may have kept more than `count`
      }
    }
    ++token;
  }
}

}  // namespace reprise::engine
