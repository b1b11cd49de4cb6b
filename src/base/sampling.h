// How a request wants its reply's tokens to be chosen, and what it learns of each choice. The
// server fills these in from the request, and the engine's sampler applies them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tokens.h"

namespace reprise {

// A number that is added to one token's logit.
struct LogitBias {
  Token token = 0;
  float bias = 0;  // minus infinity bans the token
};

// Limits how long a model may reason before it answers. White space is ignored when the reply is
// compared with `open` and `close`.
struct ThinkingLimit {
  int tokens = 0;     // the most tokens of reasoning
  std::string open;   // the marker that starts reasoning; empty if the prompt already has it
  std::string close;  // the marker with which the model ends its reasoning
  Tokens closing;     // forced in place of sampled tokens once the limit is reached
};

// The form that a chat request demands of its reply, such as a JSON schema or valid tool calls.
struct Constraint {
  // A grammar for the reply's text, in llguidance's Lark syntax. Empty allows any text.
  std::string lark;
  // The control tokens that the grammar matches by their spelling, as if they were text. The
  // grammar allows no other control tokens.
  Tokens spelled;
  // The first tokens of the grammar's text, if the prompt already ends with them.
  Tokens begun;
  std::optional<ThinkingLimit> thinking;
  // Throws if the finished text breaks a rule that the grammar could not enforce. `is_whole` says
  // that the model ended the reply itself. The function may be unset. It is too slow to call on the
  // engine's thread.
  std::function<void(std::string_view text, bool is_whole)> check;
};

// The sampling parameters. Their names, meanings and defaults are those of llama-server.
struct Sampling {
  float temperature = 0.8F;
  float dynatemp_range = 0;
  float dynatemp_exponent = 1;
  int top_k = 40;
  float top_p = 0.95F;
  float min_p = 0.05F;
  float typical_p = 1;
  float top_n_sigma = -1;
  float xtc_probability = 0;
  float xtc_threshold = 0.1F;
  int min_keep = 0;

  int repeat_last_n = 64;  // -1 is the whole context
  float repeat_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;

  float dry_multiplier = 0;
  float dry_base = 1.75F;
  int dry_allowed_length = 2;
  int dry_penalty_last_n = 64;
  std::vector<std::string> dry_sequence_breakers{"\n", ":", "\"", "*"};

  int mirostat = 0;  // 1 or 2 replaces `samplers`
  float mirostat_tau = 5;
  float mirostat_eta = 0.1F;

  // The samplers to apply, in order.
  std::vector<std::string> samplers{"penalties", "dry",   "top_n_sigma", "top_k",      "typ_p",
                                    "top_p",     "min_p", "xtc",         "temperature"};
  std::optional<std::uint32_t> seed;  // random when empty
  bool ignore_eos = false;
  bool post_sampling_probs = false;  // report probabilities after the samplers, not before
  std::vector<LogitBias> logit_bias;
  std::string grammar;  // GBNF with a `root` rule, or empty
  Constraint constraint;
};

// llama-server accepts several spellings for some samplers. This returns the one that
// `Sampling::samplers` uses.
inline std::string sampler_name(std::string name) {
  std::ranges::replace(name, '-', '_');
  if (name == "nucleus") return "top_p";
  if (name == "typ" || name == "typical" || name == "typical_p") return "typ_p";
  return name == "temp" ? "temperature" : name;
}

// A token and the natural logarithm of its probability.
struct Logprob {
  Token token = 0;
  float logprob = 0;
};

// A sampled token, with the log-probabilities that the request asked for.
struct Choice {
  Token token = 0;
  float logprob = 0;              // 0 unless asked for
  std::vector<Logprob> top;       // the likeliest tokens at this step, in order
  bool is_post_sampling = false;  // false if the probabilities are the model's own
};

}  // namespace reprise
