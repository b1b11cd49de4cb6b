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

// How many of the highest logits that chain needs to choose as it does from all. Empty is all.
std::optional<std::size_t> candidates_needed(const Vocabulary& vocabulary, const Sampling& sampling,
                                             Position context);

// How many of the last tokens it remembers.
Position history_length(const Sampling& sampling, Position context);

}  // namespace reprise::engine
