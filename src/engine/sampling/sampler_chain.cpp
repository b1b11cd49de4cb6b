#include "engine/sampling/sampler_chain.h"

#include <llama.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/model/vocabulary.h"

namespace reprise::engine {
namespace {

constexpr std::size_t kMostSamplers = 32;
constexpr int kMostInfillTokens = 256;      // the infill sampler compares every pair
constexpr std::size_t kMostBreakers = 256;  // each is searched for in the whole vocabulary

// libllama allocates a history of this length up front.
int history(int last_n, Position context) {
  return last_n < 0 ? context : std::min(last_n, context);
}

// The tokens that the model's file says it must never generate.
TokenView suppressed_tokens(const Vocabulary& vocabulary) {
  std::int32_t count = 0;
  const llama_token* tokens = llama_vocab_get_suppress_tokens(vocabulary.handle(), &count);
  return {tokens, static_cast<std::size_t>(count)};
}

llama_sampler* make_dry(const Vocabulary& vocabulary, const Sampling& s, Position context) {
  if (s.dry_sequence_breakers.size() > kMostBreakers) {
    throw Error::invalid("dry_sequence_breakers", "must have at most 256 entries");
  }
  std::vector<const char*> breakers;
  breakers.reserve(s.dry_sequence_breakers.size());
  for (const std::string& breaker : s.dry_sequence_breakers) breakers.push_back(breaker.c_str());
  return llama_sampler_init_dry(vocabulary.handle(), s.dry_multiplier, s.dry_base,
                                s.dry_allowed_length, history(s.dry_penalty_last_n, context),
                                breakers.data(), breakers.size());
}

// Samplers that are skipped. Clients list them even when they are switched off, and no parameter
// here can switch them on.
bool is_always_off(const std::string& name) {
  return name == "adaptive_p" || name == "tfs_z" || name == "tfs";
}

llama_sampler* make_named(const std::string& name, const Vocabulary& vocabulary, const Sampling& s,
                          Position context) {
  const std::size_t keep = std::max(s.min_keep, 1);
  if (name == "penalties") {
    return llama_sampler_init_penalties(vocabulary.size(), history(s.repeat_last_n, context),
                                        s.repeat_penalty, s.frequency_penalty, s.presence_penalty);
  }
  if (name == "dry") return make_dry(vocabulary, s, context);
  if (name == "top_n_sigma") return llama_sampler_init_top_n_sigma(s.top_n_sigma);
  if (name == "top_k") return llama_sampler_init_top_k(s.top_k);
  if (name == "typ_p") return llama_sampler_init_typical(s.typical_p, keep);
  if (name == "top_p") return llama_sampler_init_top_p(s.top_p, keep);
  if (name == "min_p") return llama_sampler_init_min_p(s.min_p, keep);
  if (name == "infill") return llama_sampler_init_infill(vocabulary.handle());
  if (name == "xtc") {
    return llama_sampler_init_xtc(s.xtc_probability, s.xtc_threshold, keep,
                                  s.seed.value_or(LLAMA_DEFAULT_SEED));
  }
  if (name == "temperature") {
    return llama_sampler_init_temp_ext(s.temperature, s.dynatemp_range, s.dynatemp_exponent);
  }
  throw Error::invalid("samplers", "there is no sampler named `" + name + "`");
}

llama_sampler* make_ban(const Vocabulary& vocabulary, std::span<const llama_token> tokens) {
  std::vector<llama_logit_bias> biases;
  biases.reserve(tokens.size());
  for (const llama_token token : tokens) biases.push_back({token, -INFINITY});
  return llama_sampler_init_logit_bias(vocabulary.size(), std::ssize(biases), biases.data());
}

}  // namespace

SamplerHandle make_chain(const Vocabulary& vocabulary, const Sampling& sampling, Position context) {
  constexpr int kMirostatTokens = 100;  // the paper's m
  if (sampling.mirostat < 0 || sampling.mirostat > 2) {
    throw Error::invalid("mirostat", "must be 0, 1 or 2");
  }
  if (!(sampling.repeat_penalty > 0)) throw Error::invalid("repeat_penalty", "must be above 0");
  if (sampling.samplers.size() > kMostSamplers) {
    throw Error::invalid("samplers", "must have at most 32 entries");
  }

  SamplerHandle chain(llama_sampler_chain_init({.no_perf = true}), llama_sampler_free);
  const auto add = [&](llama_sampler* sampler) { llama_sampler_chain_add(chain.get(), sampler); };
  const std::uint32_t seed = sampling.seed.value_or(LLAMA_DEFAULT_SEED);
  if (const auto tokens = suppressed_tokens(vocabulary); !tokens.empty()) {
    add(make_ban(vocabulary, tokens));
  }
  if (sampling.mirostat == 0) {
    for (const std::string& name : sampling.samplers) {
      if (is_always_off(name)) continue;
      if (name == "infill") add(llama_sampler_init_top_k(kMostInfillTokens));
      add(make_named(name, vocabulary, sampling, context));
    }
    add(llama_sampler_init_dist(seed));
    return chain;
  }
  const float tau = sampling.mirostat_tau;
  const float eta = sampling.mirostat_eta;
  add(llama_sampler_init_temp(sampling.temperature));
  add(sampling.mirostat == 1
          ? llama_sampler_init_mirostat(vocabulary.size(), seed, tau, eta, kMirostatTokens)
          : llama_sampler_init_mirostat_v2(seed, tau, eta));
  return chain;
}

// The chain needs only the top k if every sampler before top-k is off or only lowers logits. Each
// token that is lowered may let one more token into the top k.
std::optional<std::size_t> candidates_needed(const Vocabulary& vocabulary, const Sampling& sampling,
                                             Position context) {
  const Sampling& s = sampling;
  if (s.mirostat != 0 || s.top_k <= 0) return std::nullopt;
  std::size_t lowered = suppressed_tokens(vocabulary).size();
  for (const std::string& name : s.samplers) {
    if (name == "top_k") return lowered + s.top_k;
    const bool is_off = is_always_off(name) || (name == "dry" && s.dry_multiplier == 0) ||
                        (name == "top_n_sigma" && s.top_n_sigma <= 0);
    if (is_off) continue;
    const bool only_lowers = name == "penalties" && s.repeat_penalty >= 1 &&
                             s.frequency_penalty >= 0 && s.presence_penalty >= 0;
    if (!only_lowers) break;
    lowered += history(s.repeat_last_n, context);
  }
  return std::nullopt;
}

Position history_length(const Sampling& sampling, Position context) {
  const int dry = sampling.dry_multiplier == 0 ? 0 : history(sampling.dry_penalty_last_n, context);
  return std::max(dry, history(sampling.repeat_last_n, context));
}

}  // namespace reprise::engine
