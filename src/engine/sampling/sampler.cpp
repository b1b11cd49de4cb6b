// Sampling is always on the CPU. libllama's samplers on the device keep the logits there, and a
// token that a grammar refuses needs all of them.
#include "engine/sampling/sampler.h"

#include <llama.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/image.h"
#include "base/os/system.h"
#include "engine/model/vocabulary.h"
#include "engine/sampling/shortlist.h"

namespace reprise::engine {
namespace {

constexpr float kBanned = -INFINITY;

std::vector<LogitBias> biases(const Vocabulary& vocabulary, const Sampling& sampling) {
  std::vector<LogitBias> all = sampling.logit_bias;
  for (const LogitBias& bias : all) {
    if (vocabulary.contains(bias.token)) continue;
    throw Error::invalid("logit_bias", "there is no token " + std::to_string(bias.token));
  }
  for (Token token = 0; sampling.ignore_eos && token < vocabulary.size(); ++token) {
    if (vocabulary.ends_reply(token)) all.push_back({token, kBanned});
  }
  return all;
}

// The shortest suffix of the prompt that has `count` tokens which are not an image's, or else the
// whole prompt.
TokenView last_text(TokenView prompt, Position count) {
  Position from = length(prompt);
  while (from > 0 && count > 0) count -= is_image(prompt[--from]) ? 0 : 1;
  return prompt.subspan(from);
}

void add_logprobs(Choice& choice, std::span<const float> logits, int count) {
  const float highest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  const float offset = highest + static_cast<float>(std::log(sum));

  Tokens order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  const auto last = order.begin() + std::clamp(count, 0, length(order));
  std::ranges::partial_sort(order, last, std::greater{},
                            [&](Token token) { return logits[token]; });
  choice.logprob = logits[choice.token] - offset;
  for (const Token token : std::span(order.begin(), last)) {
    choice.top.push_back({token, logits[token] - offset});
  }
}

// Reports the probabilities that the sampler chain left. A forced token was not sampled, so it is
// reported with probability 1.
void add_post_sampling_logprobs(Choice& choice, std::vector<llama_token_data> candidates,
                                int count) {
  std::erase_if(candidates, [](const llama_token_data& one) { return one.p <= 0; });
  if (std::ranges::count(candidates, choice.token, &llama_token_data::id) == 0) {
    candidates = {{choice.token, 0, 1}};
  }
  choice.is_post_sampling = true;
  choice.logprob = std::log(std::ranges::find(candidates, choice.token, &llama_token_data::id)->p);
  const auto last = candidates.begin() + std::min<std::ptrdiff_t>(count, std::ssize(candidates));
  std::ranges::partial_sort(candidates, last, std::greater{}, &llama_token_data::p);
  for (const llama_token_data& one : std::span(candidates.begin(), last)) {
    choice.top.push_back({one.id, std::log(one.p)});
  }
}

}  // namespace

Sampler::Sampler(const Vocabulary& vocabulary, const Sampling& sampling, TokenView prompt,
                 Position context)
    : biases_(biases(vocabulary, sampling)),
      chain_(make_chain(vocabulary, sampling, context)),
      candidates_needed_(candidates_needed(vocabulary, sampling, context)),
      reports_post_sampling_(sampling.post_sampling_probs) {
  const Constraint& constraint = sampling.constraint;
  if (!sampling.grammar.empty()) {
    matcher_.emplace(vocabulary, sampling.grammar);
  } else if (!constraint.lark.empty()) {
    matcher_.emplace(vocabulary, constraint);
  }
  if (constraint.thinking) budget_.emplace(vocabulary, *constraint.thinking);
  for (const Token token : last_text(prompt, history_length(sampling, context))) {
    if (!is_image(token)) llama_sampler_accept(chain_.get(), token);
  }
}

Sampler::Sampler(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Choice Sampler::choose(std::span<const float> logits, std::optional<int> top_logprobs) {
  const double before = thread_seconds();
  Choice choice;
  const auto take_next = [&] {
    choice.token = next(logits);
    accept(choice.token);
  };
  if (matcher_) {
    matcher_->supervise(take_next);
  } else {
    take_next();
  }
  if (top_logprobs && reports_post_sampling_)
    add_post_sampling_logprobs(choice, candidates_, *top_logprobs);
  if (top_logprobs && !reports_post_sampling_) add_logprobs(choice, logits, *top_logprobs);
  charge(thread_seconds() - before, logits.size());
  return choice;
}

// Charges one token's sampling to the budget, and throws once that is used up. Other limits bound a
// single call. This one bounds the time that a reply takes from the others over many calls.
void Sampler::charge(double seconds, std::size_t logits) {
  const double earned = kSecondsEachToken + (kSecondsEachLogit * static_cast<double>(logits));
  credit_ = std::min(credit_ + earned, kMostCredit) - seconds;
  if (credit_ >= 0) return;
  if (matcher_) throw matcher_->failure("takes too long to follow; make it less ambiguous");
  throw Error::invalid("samplers", "take too long for each token; use fewer, or top_k first");
}

Token Sampler::next(std::span<const float> logits) {
  candidates_.clear();
  std::optional<Token> token = budget_ ? budget_->forced_token() : std::nullopt;
  if (token && allows(*token)) return *token;

  if (!biases_.empty()) {
    biased_.assign(logits.begin(), logits.end());
    for (const LogitBias& bias : biases_) biased_[bias.token] += bias.bias;
  }
  const std::span<const float> biased = biases_.empty() ? logits : biased_;
  // Sample without the grammar first. Masking the whole vocabulary is slow, and the unconstrained
  // token usually fits.
  shortlist(biased, candidates_needed_.value_or(biased.size()), candidates_);
  token = sample();
  if (token && allows(*token)) return *token;
  if (token) return sample_allowed(biased);
  if (std::ranges::none_of(logits, [](float logit) { return logit > kBanned; })) {
    throw Error::failed("the model's logits are not numbers");
  }
  throw Error::invalid("logit_bias", "allows no next token");
}

// Applies the sampler chain to `candidates_`. Banned tokens must not be among those, because a
// sampler that has only banned tokens still picks one.
std::optional<Token> Sampler::sample() {
  if (candidates_.empty()) return std::nullopt;
  llama_token_data_array array{candidates_.data(), candidates_.size(), -1, false};
  llama_sampler_apply(chain_.get(), &array);
  candidates_.resize(array.size);
  return candidates_.at(array.selected).id;
}

// Samples again among the tokens that the grammar allows. A mask costs most where the grammar
// allows nearly everything. But then the likeliest tokens include enough allowed ones for the
// chain, so those are tested one by one first, and the mask is the fallback.
Token Sampler::sample_allowed(std::span<const float> logits) {
  constexpr std::size_t kMostTried = 256;
  const auto is_refused = [this](const llama_token_data& one) { return !allows(one.id); };
  candidates_.clear();
  if (candidates_needed_ && 2 * *candidates_needed_ <= kMostTried) {
    shortlist(logits, 2 * *candidates_needed_, candidates_);
    if (candidates_.size() > 4 * kMostTried) candidates_.clear();  // ties
    std::erase_if(candidates_, is_refused);
  }
  if (candidates_.size() < candidates_needed_.value_or(logits.size())) {
    std::vector<float> masked(logits.begin(), logits.end());
    for (const Token token : matcher_->refused()) masked[token] = kBanned;
    shortlist(masked, candidates_needed_.value_or(masked.size()), candidates_);
  }
  if (candidates_.empty()) throw matcher_->failure("allows no next token");
  const Token likeliest = std::ranges::max(candidates_, {}, &llama_token_data::logit).id;
  // The infill sampler may choose a token that it was not offered.
  const Token token = sample().value();
  return allows(token) ? token : likeliest;
}

bool Sampler::allows(Token token) {
  return !matcher_ || matcher_->allows(token);
}

void Sampler::accept(Token token) {
  llama_sampler_accept(chain_.get(), token);
  if (budget_) budget_->accept(token);
  if (matcher_) matcher_->accept(token);
}

}  // namespace reprise::engine
