#include "server/fields/sampling_fields.h"

#include <nlohmann/json.hpp>

#include <array>
#include <map>

#include "server/fields/token_fields.h"
#include "server/http/request_limits.h"

namespace reprise::server {
namespace {

// A numeric request field, the member that it sets, and its allowed range.
template <typename T>
struct Setting {
  const char* name;
  T Sampling::* member;
  T least;
  T most;
};

// A bound far beyond any useful value, yet too small to overflow a logit.
constexpr float kLarge = 1e6F;

constexpr auto kNumbers = std::to_array<Setting<float>>({
    {"temperature", &Sampling::temperature, -kLarge, kLarge},  // 0 or less is greedy
    {"dynatemp_range", &Sampling::dynatemp_range, 0, kLarge},
    {"dynatemp_exponent", &Sampling::dynatemp_exponent, 0, kLarge},
    {"top_p", &Sampling::top_p, 0, 1},
    {"min_p", &Sampling::min_p, 0, 1},
    {"typical_p", &Sampling::typical_p, 0, 1},
    {"top_n_sigma", &Sampling::top_n_sigma, -1, kLarge},
    {"xtc_probability", &Sampling::xtc_probability, 0, 1},
    {"xtc_threshold", &Sampling::xtc_threshold, 0, 1},
    {"repeat_penalty", &Sampling::repeat_penalty, 1 / kLarge, kLarge},
    {"presence_penalty", &Sampling::presence_penalty, -kLarge, kLarge},
    {"frequency_penalty", &Sampling::frequency_penalty, -kLarge, kLarge},
    {"dry_multiplier", &Sampling::dry_multiplier, 0, kLarge},
    {"dry_base", &Sampling::dry_base, 0, kLarge},
    {"mirostat_tau", &Sampling::mirostat_tau, 0, kLarge},
    {"mirostat_eta", &Sampling::mirostat_eta, 0, kLarge},
});

constexpr auto kIntegers = std::to_array<Setting<int>>({
    {"top_k", &Sampling::top_k, -1, Field::kMostInt},
    {"min_keep", &Sampling::min_keep, 0, Field::kMostInt},
    {"repeat_last_n", &Sampling::repeat_last_n, -1, Field::kMostInt},
    {"dry_allowed_length", &Sampling::dry_allowed_length, 0, Field::kMostInt},
    {"dry_penalty_last_n", &Sampling::dry_penalty_last_n, -1, Field::kMostInt},
    {"mirostat", &Sampling::mirostat, 0, 2},
});

// libllama takes this seed to mean a random one. A seed of -1 wraps to it.
constexpr std::uint32_t kRandomSeed = 0xFFFFFFFF;

std::vector<std::string> parse_texts(const Field& field) {
  std::vector<std::string> texts;
  for (const Field& item : field.items()) texts.push_back(item.text());
  return texts;
}

// Parses the samplers' order: a list of names, or a string with one letter for each sampler.
std::vector<std::string> parse_samplers(const Field& field) {
  std::vector<std::string> names;
  if (!field.json().is_string()) {
    for (const Field& item : field.items()) names.push_back(sampler_name(item.text()));
    return names;
  }
  const std::map<char, std::string> by_letter{
      {'e', "penalties"},   {'d', "dry"},    {'s', "top_n_sigma"}, {'k', "top_k"},
      {'y', "typ_p"},       {'p', "top_p"},  {'m', "min_p"},       {'x', "xtc"},
      {'t', "temperature"}, {'i', "infill"}, {'a', "adaptive_p"}};
  require_at_most(field, field.text().size(), kMostListed, "letters");
  for (const char letter : field.text()) {
    if (!by_letter.contains(letter))
      field.refuse("must be a list of names, or letters of edskypmxt");
    names.push_back(by_letter.at(letter));
  }
  return names;
}

}  // namespace

Sampling parse_sampling(const Field& body, Sampling sampling,
                        const engine::Vocabulary& vocabulary) {
  for (const auto& [name, member, least, most] : kNumbers) {
    if (const Field field = body[name]) sampling.*member = field.number(least, most);
  }
  for (const auto& [name, member, least, most] : kIntegers) {
    if (const Field field = body[name]) sampling.*member = field.integer(least, most);
  }
  if (const Field field = body["seed"]) {
    const auto seed = static_cast<std::uint32_t>(field.wide_integer());
    sampling.seed = seed == kRandomSeed ? std::nullopt : std::optional(seed);
  }
  if (const Field field = body["dry_sequence_breakers"]) {
    sampling.dry_sequence_breakers = parse_texts(field);
  }
  if (const Field field = body["samplers"]) sampling.samplers = parse_samplers(field);
  if (const Field field = body["logit_bias"]) {
    sampling.logit_bias = parse_logit_bias(field, vocabulary);
  }
  sampling.ignore_eos = body["ignore_eos"].flag_or(sampling.ignore_eos);
  sampling.post_sampling_probs = body["post_sampling_probs"].flag_or(false);
  sampling.grammar = body["grammar"].text_or(sampling.grammar);
  return sampling;
}

Json to_json(const Sampling& sampling) {
  Json out{{"seed", sampling.seed.value_or(kRandomSeed)}};
  for (const auto& setting : kNumbers) out[setting.name] = sampling.*setting.member;
  for (const auto& setting : kIntegers) out[setting.name] = sampling.*setting.member;
  out["dry_sequence_breakers"] = sampling.dry_sequence_breakers;
  out["samplers"] = sampling.samplers;
  out["ignore_eos"] = sampling.ignore_eos;
  out["grammar"] = sampling.grammar;
  Json& biases = out["logit_bias"] = Json::array();
  for (const auto& [token, bias] : sampling.logit_bias) {
    biases.push_back(Json{{"bias", bias}, {"token", token}});
  }
  return out;
}

}  // namespace reprise::server
