// Builds libllama's sampler chain from a request's parameters, for Sampler.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "base/sampling.h"

struct llama_sampler;

namespace reprise::engine {

class Vocabulary;

using SamplerHandle = std::unique_ptr<llama_sampler, void (*)(llama_sampler*)>;

// libllama's samplers in the order that `sampling` names, ending in one that selects a token.
// Biases and the grammar are not in it. Throws a kInvalid Error that names the field at fault.
SamplerHandle make_chain(const Vocabulary& vocabulary, const Sampling& sampling, Position context);

// How many of the highest logits the sampler chain needs, to choose exactly as it would from all of
// them. Empty means that it needs all.
std::optional<std::size_t> candidates_needed(const Vocabulary& vocabulary, const Sampling& sampling,
                                             Position context);

// How many of the latest tokens the chain's penalties look at.
Position history_length(const Sampling& sampling, Position context);

}  // namespace reprise::engine
