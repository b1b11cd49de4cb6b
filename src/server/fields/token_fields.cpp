#include "server/fields/token_fields.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <format>
#include <limits>
#include <unordered_map>

namespace reprise::server {
namespace {

constexpr float kLargestBias = 1e30F;  // leaves room for the samplers' arithmetic

float parse_bias(const Field& field) {
  if (field.json() == false) return -std::numeric_limits<float>::infinity();
  return field.number(-kLargestBias, kLargestBias);
}

// JSON keys are always strings, so a key that is a number is taken as a token id.
Tokens parse_bias_key(const std::string& key, const Field& entry,
                      const engine::Vocabulary& vocabulary) {
  const char* const last = key.data() + key.size();
  Token token = -1;
  if (std::from_chars(key.data(), last, token).ptr != last) return vocabulary.tokenize(key, {});
  if (!vocabulary.contains(token)) {
    entry.refuse(std::format("must name a token from 0 to {}", vocabulary.size() - 1));
  }
  return {token};
}

// An array that contains a number is a single prompt of token ids, and not a list of prompts.
bool is_list_of_prompts(const Json& value) {
  return value.is_array() && !value.empty() &&
         std::ranges::none_of(value, [](const Json& item) { return item.is_number(); });
}

}  // namespace

Token parse_token(const Field& field, const engine::Vocabulary& vocabulary) {
  return field.integer(0, vocabulary.size() - 1);
}

Tokens parse_tokens(const Field& field, const engine::Vocabulary& vocabulary,
                    engine::TokenizeOptions options) {
  if (!field || field.json().is_string()) return vocabulary.tokenize(field.text(), options);
  if (!field.json().is_array()) field.refuse("must be a string or an array");
  Tokens tokens;
  for (const Field& item : field.items()) {
    if (item.json().is_string()) {
      const Tokens more = vocabulary.tokenize(item.text(), options);
      tokens.insert(tokens.end(), more.begin(), more.end());
    } else {
      tokens.push_back(parse_token(item, vocabulary));
    }
    options.add_special = false;
  }
  return tokens;
}

std::size_t count_prompts(const Field& field) {
  return is_list_of_prompts(field.json()) ? field.json().size() : 1;
}

Field item_at(const Field& field, std::size_t index) {
  return is_list_of_prompts(field.json()) ? field.items()[index] : field;
}

Field prompt_at(const Field& field, std::size_t index) {
  Field prompt = item_at(field, index);
  if (!prompt.json().is_object()) return prompt;
  if (const Field media = prompt["multimodal_data"]; !media.items().empty()) {
    media.refuse("is not supported; send images to a chat route");
  }
  return prompt["prompt_string"];
}

Tokens parse_prompt(const Field& prompt, const engine::Vocabulary& vocabulary, Position context) {
  const bool is_text = prompt.json().is_string();
  if (is_text) vocabulary.refuse_if_far_past(context, prompt.text());
  Tokens tokens = parse_tokens(prompt, vocabulary, {.add_special = true, .parse_special = true});
  // Text from /apply-template already opens with a BOS, so drop the one that the tokenizer added.
  if (is_text && vocabulary.adds_bos() && tokens.size() > 1 && tokens[1] == vocabulary.bos()) {
    tokens.erase(tokens.begin());
  }
  return tokens;
}

std::vector<LogitBias> parse_logit_bias(const Field& field, const engine::Vocabulary& vocabulary) {
  std::vector<LogitBias> biases;
  std::unordered_map<Token, std::size_t> places;
  const auto add = [&](const Tokens& tokens, float bias) {
    for (const Token token : tokens) {
      const auto [place, is_new] = places.try_emplace(token, biases.size());
      if (is_new) biases.push_back({.token = token});
      float& sum = biases[place->second].bias;
      sum = std::min(sum + bias, kLargestBias);
    }
  };
  if (field.json().is_object()) {
    for (const auto& member : field.json().items()) {
      const Field entry = field[member.key()];
      add(parse_bias_key(member.key(), entry, vocabulary), parse_bias(entry));
    }
    return biases;
  }
  for (const Field& entry : field.items()) {
    const Field::Items pair = entry.items();
    if (pair.size() != 2) entry.refuse("must be a pair of a token and a bias");
    add(pair[0].json().is_string() ? vocabulary.tokenize(pair[0].text(), {})
                                   : Tokens{parse_token(pair[0], vocabulary)},
        parse_bias(pair[1]));
  }
  return biases;
}

}  // namespace reprise::server
