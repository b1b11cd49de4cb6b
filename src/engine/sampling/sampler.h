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

// Chooses the tokens of one reply. It can be built on any thread, then used on one.
class Sampler {
 public:
  // Throws a kInvalid Error that names the field at fault. Penalties count `prompt` too.
  Sampler(const Vocabulary& vocabulary, const Sampling& sampling, TokenView prompt,
          Position context);
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) = delete;
  ~Sampler();

  // Chooses the next token and takes it as written. With `top_logprobs`, also reports that many of
  // the likeliest. Throws a kInvalid Error if the grammar and biases leave no token, or choosing
  // has used up its time.
  Choice choose(std::span<const float> logits, std::optional<int> top_logprobs);
  // As Matcher::forced, and none without a grammar.
  Tokens forced(Position most) { return matcher_ ? matcher_->forced(most) : Tokens(); }

 private:
  // Processor time for choosing: what each token adds, and the most that is saved up. The part for
  // each logit pays for sorting all of them several times.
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
  std::optional<std::size_t> candidates_needed_;  // of the chain
  bool reports_post_sampling_;
  std::optional<Matcher> matcher_;
  double credit_ = kMostCredit;
  std::optional<ThinkingBudget> budget_;
  std::vector<float> biased_;
  std::vector<llama_token_data> candidates_;
};

}  // namespace reprise::engine
