// Picks the highest logits in one pass, for Sampler. libllama's samplers walk all their candidates,
// and a vocabulary has up to 260,000. Most chains begin by keeping only the top k, so they choose
// the same token from a short list.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

struct llama_token_data;

namespace reprise::engine {

// Fills `out` with the `count` highest logits that are above minus infinity, and perhaps some more,
// in the order of their tokens.
void shortlist(std::span<const float> logits, std::size_t count,
               std::vector<llama_token_data>& out);

}  // namespace reprise::engine
