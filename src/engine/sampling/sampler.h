#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/sampling.h"
#include "engine/sampling/matcher.h"
#include "engine/sampling/sampler_chain.h"
#include "engine/sampling/thinking_budget.h"

struct llama_token_data;

namespace reprise::engine {

class Vocabulary;

// Samples the tokens of one reply. It combines the logit biases, libllama's sampler chain, a
// grammar and the budget for reasoning. The reply's request owns it. Any thread may construct it,
// and then one thread at a time may call it. After an Error the reply must end.
class Sampler {
 public:
  // Throws a kInvalid Error that names the field at fault. Penalties count `prompt` too.
  Sampler(const Vocabulary& vocabulary, const Sampling& sampling, TokenView prompt,
          Position context);
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) = delete;
  ~Sampler();

  // Samples the next token, and records it as part of the reply. With `top_logprobs`, it also
  // reports that many of the likeliest tokens. Throws a kInvalid Error if the grammar and the
  // biases leave no token, or if sampling has used up its CPU time.
  Choice choose(std::span<const float> logits, std::optional<int> top_logprobs);
  // Drafts tokens that the grammar requires next: see Matcher::forced. Empty without a grammar.
  Tokens forced(Position most) { return matcher_ ? matcher_->forced(most) : Tokens(); }

 private:
  // The budget of CPU seconds for sampling. Each token earns kSecondsEachToken, plus
  // kSecondsEachLogit for each logit, which pays for sorting them several times. At most
  // kMostCredit is saved up.
  static constexpr double kSecondsEachToken = 0.05;
  static constexpr double kSecondsEachLogit = 0.5e-6;
  static constexpr double kMostCredit = 2;

  Token next(std::span<const float> logits);
  std::optional<Token> sample();
  Token sample_allowed(std::span<const float> logits);
  void charge(double seconds, std::size_t logits);
  bool allows(Token token);
  void accept(Token token);

  std::vector<LogitBias> biases_;
  SamplerHandle chain_;
  std::optional<std::size_t> candidates_needed_;  // empty if the chain needs all logits
  bool reports_post_sampling_;
  std::optional<Matcher> matcher_;
  double credit_ = kMostCredit;
  std::optional<ThinkingBudget> budget_;
  std::vector<float> biased_;
  std::vector<llama_token_data> candidates_;
};

}  // namespace reprise::engine
