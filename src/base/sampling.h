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

struct LogitBias {
  Token token = 0;
  float bias = 0;  // minus infinity bans the token
};

// Ends reasoning that has gone on for too long.
struct ThinkingLimit {
  int tokens = 0;
  std::string open;   // what opens it at the reply's start; empty if the prompt has
  std::string close;  // ends it in time; here and in `open`, white space does not count
  Tokens closing;     // written in the model's place when it does not
};

// What a chat asks of the form of its reply.
struct Constraint {
  std::string lark;  // a grammar of the reply's text in llguidance's syntax, or empty
  Tokens spelled;    // the control tokens that count as text in it; it allows no others
  Tokens begun;      // the start of that text, when the prompt ends with it
  std::optional<ThinkingLimit> thinking;
  // Throws if the finished text breaks a rule that the grammar could not enforce. `is_whole` says
  // that the model ended the reply itself. It may be unset, and is too slow for the engine's
  // thread.
  std::function<void(std::string_view text, bool is_whole)> check;
};

// How a reply's tokens are chosen. Names, meanings and defaults are llama-server's.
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

  std::vector<std::string> samplers{"penalties", "dry",   "top_n_sigma", "top_k",      "typ_p",
                                    "top_p",     "min_p", "xtc",         "temperature"};
  std::optional<std::uint32_t> seed;  // random when empty
  bool ignore_eos = false;
  bool post_sampling_probs = false;  // probabilities are reported as the samplers left them
  std::vector<LogitBias> logit_bias;
  std::string grammar;  // GBNF with a `root` rule, or empty
  Constraint constraint;
};

// A sampler's name in `Sampling::samplers`, from any of llama-server's spellings of it.
inline std::string sampler_name(std::string name) {
  std::ranges::replace(name, '-', '_');
  if (name == "nucleus") return "top_p";
  if (name == "typ" || name == "typical" || name == "typical_p") return "typ_p";
  return name == "temp" ? "temperature" : name;
}

struct Logprob {
  Token token = 0;
  float logprob = 0;
};

// A chosen token, and its log-probabilities.
struct Choice {
  Token token = 0;
  float logprob = 0;              // 0 unless asked for
  std::vector<Logprob> top;       // likeliest first
  bool is_post_sampling = false;  // otherwise they are the model's own
};

}  // namespace reprise
