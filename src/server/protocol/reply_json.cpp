#include "server/protocol/reply_json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <random>

namespace reprise::server {
namespace {

// With `is_plain` it reports a probability. Otherwise it reports a logprob, clamped to a finite
// value for JSON.
Json probability(Logprob one, bool is_plain, const engine::Vocabulary& vocabulary) {
  const std::string& piece = vocabulary.piece(one.token);
  const float least = std::numeric_limits<float>::lowest();
  return {{"id", one.token},
          {"token", piece},
          {"bytes", std::vector<unsigned char>(piece.begin(), piece.end())},
          {is_plain ? "prob" : "logprob",
           is_plain ? std::exp(one.logprob) : std::max(least, one.logprob)}};
}

}  // namespace

double rate(double amount, double divisor) {
  return divisor > 0 ? amount / divisor : 0;
}

double reply_speed(const scheduler::Usage& usage) {
  return rate(std::max(usage.generated - 1, 0), usage.reply_seconds);
}

std::string random_id(const char* prefix) {
  std::random_device random;
  return std::format("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

bool reached_limit(scheduler::FinishReason ending) {
  return ending != scheduler::FinishReason::kEndToken &&
         ending != scheduler::FinishReason::kStopString;
}

const char* finish_reason(scheduler::FinishReason ending) {
  return reached_limit(ending) ? "length" : "stop";
}

Json timings(const scheduler::Usage& usage) {
  const double prompt_ms = usage.prompt_seconds * 1000;
  const double reply_ms = usage.reply_seconds * 1000;
  Json out{{"cache_n", usage.reused},
           {"prompt_n", usage.prefilled},
           {"prompt_ms", prompt_ms},
           {"prompt_per_token_ms", rate(prompt_ms, usage.prefilled)},
           {"prompt_per_second", rate(usage.prefilled, usage.prompt_seconds)},
           {"predicted_n", usage.generated},
           {"predicted_ms", reply_ms},
           {"predicted_per_token_ms", rate(1000, reply_speed(usage))},
           {"predicted_per_second", reply_speed(usage)}};
  if (usage.drafted > 0) {
    out.update({{"draft_n", usage.drafted}, {"draft_n_accepted", usage.accepted}});
  }
  return out;
}

Json timings_and_cache(const ReplyOutcome& finished) {
  return {{"timings", timings(finished.usage)},
          {"cache", cache_object(finished.cache, finished.usage, finished.time)}};
}

Json probabilities(const std::vector<Choice>& choices, const engine::Vocabulary& vocabulary) {
  std::vector<std::uint8_t> out{'['};
  for (const Choice& choice : choices) {
    const bool is_plain = choice.is_post_sampling;
    Json entry = probability({choice.token, choice.logprob}, is_plain, vocabulary);
    Json& top = entry[is_plain ? "top_probs" : "top_logprobs"] = Json::array();
    for (const Logprob& one : choice.top) top.push_back(probability(one, is_plain, vocabulary));
    if (out.size() > 1) out.push_back(',');
    const std::string text = to_text(entry);
    out.insert(out.end(), text.begin(), text.end());
  }
  out.push_back(']');
  return verbatim(std::move(out));
}

}  // namespace reprise::server
